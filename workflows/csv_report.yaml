description: >-
  Total one column of a CSV file for each value of another, largest first.
  Cells that hold no number are left out and counted.

inputs:
  file: {type: string, description: The CSV file; its separator is detected}
  group_by: {type: string, description: Heading of the column to group by}
  sum: {type: string, description: Heading of the column to total}
  decimal_mark: {type: string, enum: [".", ","], default: "."}
  encoding: {type: string, default: utf-8}
  skip_footer: {type: integer, required: false, minimum: 0, description: "Last rows that are not data, such as totals"}
  limit: {type: integer, default: 10, minimum: 1, description: How many groups to return}
  save_as: {type: string, required: false, description: A CSV file to write all the groups to}

steps:
  - id: table
    type: read_file
    path: ${{ inputs.file }}
    encoding: ${{ inputs.encoding }}
    parse: # gives a list of maps, with every cell as text
      format: csv
      skip_footer: ${{ inputs.skip_footer }}

  # A wrong heading fails here, with a message that lists the right ones.
  # Ledgers write -5 as (5) or 5-.
  - id: cells
    type: value
    value: |
      ${{ steps.table.data.map(row, {
        'group': row[inputs.group_by].trim(),
        'text': cel.bind(bare, regex.replace(row[inputs.sum], r'[\s\pZ\p{Sc}]', '').replace('\u2212', '-'),
          regex.replace(regex.replace(bare, r'^\((.+)\)$', r'-\1'), r'^(.+)-$', r'-\1'))
      }) }}

  - id: wrong_mark
    type: stop
    when: >-
      steps.cells.data.exists(c, c.text.matches(r'[.,]\d\d?$'))
      && !steps.cells.data.exists(c, c.text.matches(r'[%s]\d\d?$'.format([inputs.decimal_mark])))
    error: The numbers in ${{ inputs.sum }} do not use "${{ inputs.decimal_mark }}" for decimals. Set decimal_mark.

  # A thousands mark must have three digits after it, or 1,5 would be read as 15.
  - id: amounts
    type: value
    value: |
      ${{ cel.bind(thousands, inputs.decimal_mark == '.' ? ',' : '.',
        cel.bind(number, r'^[-+]?(\d+|\d{1,3}([%s]\d{3})+)?([%s]\d+)?([eE][-+]?\d\d?)?$'.format([thousands, inputs.decimal_mark]),
          steps.cells.data.filter(c, c.text.matches(r'^[^eE]*\d') && c.text.matches(number)).map(c, {
            'group': c.group,
            'amount': double(c.text.replace(thousands, '').replace(',', '.'))
          }))) }}

  - id: groups
    type: value
    value: |
      ${{ steps.amounts.data.groupBy(a, a.group)
        .transformList(group, rows, {'group': group, 'rows': size(rows), 'total': round(rows.map(r, r.amount).sum(), 6)})
        .sortBy(g, -g.total) }}

  - id: save
    type: write_file
    when: inputs.save_as != null
    path: ${{ inputs.save_as }}
    content: ${{ toCsv(steps.groups.data, ['group', 'rows', 'total']) }}

result:
  rows: ${{ size(steps.table.data) }}
  not_numbers: ${{ size(steps.table.data) - size(steps.amounts.data) }}
  total: ${{ round(steps.amounts.data.map(a, a.amount).sum(), 6) }}
  groups: ${{ size(steps.groups.data) }}
  top: ${{ steps.groups.data.truncate(inputs.limit) }}
  saved: ${{ steps.save.file }} # null if the step was skipped
