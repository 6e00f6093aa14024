description: >-
  Find the files that change most often, from the whole git history: their commits, the lines added and
  deleted, and the definition in each that is edited most. A renamed file starts a new history.

inputs:
  path: {type: string, default: ., minLength: 1, description: "A folder, or a pattern such as *.py"}
  limit: {type: integer, default: 10, minimum: 1, maximum: 50, description: How many files to list}

steps:
  # These two start together: neither needs the other. With -z, any file name comes through as it is.
  - id: tracked
    type: script
    idempotent: true
    run: [git, ls-files, -z, --, "${{ inputs.path }}"]

  - id: history
    type: script
    needs: []
    idempotent: true
    run: [git, log, -z, --numstat, --format=, --no-renames, --relative, --ignore-missing, HEAD, --, "${{ inputs.path }}"]

  - id: changes # for each file, its rows of [added, deleted, file]
    type: value
    value: |
      ${{ regex.extractAll(steps.history.text, r'\d+\t\d+\t[^\x00]+')
        .map(row, row.split('\t', 3)).groupBy(row, row[2]) }}

  - id: top
    type: value
    value: |
      ${{ steps.tracked.text.split('\x00').filter(file, file in steps.changes.data)
        .map(file, cel.bind(rows, steps.changes.data[file], {
          'file': file,
          'commits': size(rows),
          'added': rows.map(row, int(row[0])).sum(),
          'deleted': rows.map(row, int(row[1])).sum()
        }))
        .sortBy(f, -f.added - f.deleted).sortBy(f, -f.commits).truncate(inputs.limit) }}

  # Once for each file, four at a time. git names the enclosing definition in each hunk's header.
  - id: patches
    type: script
    for_each: steps.top.data
    idempotent: true
    run: [git, --literal-pathspecs, log, --patch, --unified=0, --no-color, --format=, --, "${{ item.file }}"]

result:
  files_changed: ${{ size(steps.changes.data) }}
  hotspots: |
    ${{ steps.top.data.transformList(i, file, merge(file, {
      'most_edited': default(
        regex.extractAll(steps.patches.data[i], r'(?m)^@@ \S+ \S+ @@ (.+)')
          .groupBy(header, header).values().sortBy(same, -size(same))[0][0],
        null)
    })) }}
