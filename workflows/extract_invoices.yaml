# Needs, in flowtool.yaml, a default model, such as `models: {default: claude-code}`
description: Read invoices that are plain text or email, and write their numbers, dates and totals to one CSV file.

inputs:
  glob: {type: string, default: "invoices/*.{txt,eml}", description: The invoices}
  save_as: {type: string, default: invoices.csv, description: The CSV file to write}

budget: {tokens: 500000} # for all the files together

steps:
  - id: files
    type: list_files
    glob: ${{ inputs.glob }}

  - id: none
    type: stop
    when: size(steps.files.data) == 0
    error: No file matches ${{ inputs.glob }}

  - id: rows
    type: group
    for_each: steps.files.data
    on_error: continue # one that can't be read does not stop the rest
    steps:
      - id: text
        type: read_file
        path: ${{ item }}
        parse: text

      - id: fields
        type: model
        system: Extract the fields of the user's invoice. Give null for any that it does not state.
        prompt: ${{ steps.text.text }}
        output_schema:
          type: object
          properties:
            seller: {type: [string, "null"]}
            number: {type: [string, "null"], description: Exactly as it is printed}
            date: {type: [string, "null"], format: date}
            total: {type: [number, "null"], description: With tax}
            currency: {type: [string, "null"], pattern: "^[A-Z]{3}$"}
          required: [seller, number, date, total, currency]
          additionalProperties: false
        verify: # a number that the invoice does not hold was made up
          check: steps.fields.data.number == null || steps.text.text.contains(steps.fields.data.number)
          on_fail: fail
    result: "${{ {'file': item}.merge(steps.fields.data) }}"

  - id: save
    type: write_file
    when: size(steps.rows.failures) < size(steps.files.data)
    path: ${{ inputs.save_as }}
    content: ${{ toCsv(steps.rows.data.filter(row, row != null)) }}

result:
  extracted: ${{ size(steps.files.data) - size(steps.rows.failures) }}
  saved: ${{ steps.save.file }}
  failed: "${{ steps.rows.failures.map(f, {'file': steps.files.data[f.index], 'error': f.error.message.truncate(200)}) }}"
