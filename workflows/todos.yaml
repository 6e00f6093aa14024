description: Count the TODO and FIXME notes in the project, and list them with FIXMEs first.

inputs:
  folder: {type: string, default: ., description: Where to search; paths in the result start here}
  limit: {type: integer, default: 20, minimum: 0, description: How many notes to list}

steps:
  - id: search
    type: script
    cwd: ${{ inputs.folder }}
    idempotent: true # it only reads, so it may run again after a crash
    ok_codes: [0, 1] # 1 means no match
    env: {LC_ALL: C} # or grep drops the lines that are not valid UTF-8
    run: |
      if git ls-files --cached --others --exclude-standard --error-unmatch . &>/dev/null; then
        git grep --untracked --no-color -Inwz -e TODO -e FIXME -- ':!*todos.yaml' ':!*todos.test.yaml'
      else
        grep -rInws --null -e TODO -e FIXME --exclude=todos{,.test}.yaml \
          --exclude-dir={'.[!./]*',node_modules,venv} . || true # an unreadable file is no reason to stop
      fi

  # The search's output goes straight here. The caller sees none of it.
  - id: notes
    type: value
    value: |
      ${{ regex.extractAll(steps.search.text, r'[^\x00]+\x00.*\n?').map(hit, {
        'file': regex.extract(hit, r'^(?:\./)?([^\x00]+)'),
        'line': int(regex.extract(hit, r'\x00(\d+)')),
        'text': regex.extract(hit, r'\x00.*?\b((?:TODO|FIXME)\b.*)').truncate(120).trim()
      }) }}

result:
  todo: ${{ steps.notes.data.filter(n, n.text.startsWith('TODO')).size() }}
  fixme: ${{ steps.notes.data.filter(n, n.text.startsWith('FIXME')).size() }}
  files: ${{ steps.notes.data.groupBy(n, n.file).size() }}
  notes: |
    ${{ steps.notes.data
      .sortBy(n, n.file).sortBy(n, n.text.startsWith('TODO'))
      .truncate(inputs.limit)
      .map(n, '%s:%d: %s'.format([n.file, n.line, n.text])) }}
