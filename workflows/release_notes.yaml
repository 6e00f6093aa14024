description: >-
  Draft Markdown release notes from the git history, sorted into sections.
  Reads both Conventional Commits and plain subjects such as "Fix the parser".

inputs:
  since:
    type: string
    required: false
    description: The previous release. By default the last tag before `until`, or else the start of the history
  until: {type: string, default: HEAD, description: The commit or tag to release}
  limit: {type: integer, default: 25, minimum: 1, description: Most entries in one section}

steps:
  - id: tag
    type: script
    when: inputs.since == null
    idempotent: true
    ok_codes: [0, 128] # with no tag, it prints nothing
    run: [git, describe, --tags, --abbrev=0, --end-of-options, "${{ inputs.until }}^"]

  - id: since
    type: value
    value: ${{ default(inputs.since, steps.tag.text) }}

  # A list is a program and its arguments. No shell sees the inputs, and git can't take them for options.
  - id: log
    type: script
    idempotent: true
    run:
      - git
      - log
      - --no-merges
      - --no-show-signature
      - --format=%h %s
      - --end-of-options
      - "${{ steps.since.data == '' ? '' : steps.since.data + '..' }}${{ inputs.until }}"
      - --

  - id: sections # a commit goes in the first whose pattern fits
    type: value
    value:
      - {title: Breaking changes, pattern: '\w+(\(.*?\))?!:'}
      - {title: Added, pattern: '(feat|add|allow|introduce|support)\b'}
      - {title: Fixed, pattern: '(fix|fixes|fixed|correct|prevent|repair)\b'}
      - {title: Removed, pattern: '(remove|drop|delete)\b'}
      - {title: Housekeeping, pattern: '(docs?|document|tests?|chore|ci|refactor|style|bump)\b'}
      - {title: Changed, pattern: ''}

  - id: commits
    type: value
    value: |
      ${{ steps.log.lines.groupBy(line,
        steps.sections.data.filter(s, line.matches(r'(?i)^\w+ ' + s.pattern)).first().title) }}

  - id: notes
    type: value
    for_each: steps.sections.data.map(s, s.title).filter(title, title in steps.commits.data)
    as: title
    value: |-
      ## ${{ title }}

      ${{ steps.commits.data[title].truncate(inputs.limit)
        .map(line, regex.replace(line, r'^(\w+) (?:[a-z]+(?:\(.*?\))?!?: )?(.*)', r'- \2 (\1)')).join('\n')
      }}${{ cel.bind(more, size(steps.commits.data[title]) - inputs.limit,
        more > 0 ? '\n- and %d more'.format([more]) : '') }}

result:
  since: "${{ steps.since.data == '' ? null : steps.since.data }}"
  commits: ${{ size(steps.log.lines) }}
  notes: ${{ steps.notes.data.join('\n\n') }}
