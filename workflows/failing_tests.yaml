description: Run pytest, and return the counts and the failures grouped by cause, without the log.

inputs:
  path:
    type: string
    required: false
    pattern: ^[^-@]
    description: A folder, file or test id. By default all tests
  keyword: {type: string, default: "", description: "Only tests whose names match, as for pytest -k"}
  limit: {type: integer, default: 10, minimum: 1, description: How many causes to list}

steps:
  - id: pytest
    type: script
    timeout: 30m
    ok_codes: [0, 1, 5] # failing tests are the answer, and so is finding none
    env:
      REPORT: ${{ run.dir }}/report.xml # the run's scratch folder, outside the project
      KEYWORD: ${{ inputs.keyword }}
    args: ${{ [inputs.path].filter(path, path != null) }}
    run: |
      PATH=$PWD/.venv/bin:$PATH
      pytest --junitxml="$REPORT" --continue-on-collection-errors --tb=short --color=no -k "$KEYWORD" "$@"

  - id: report
    type: read_file
    path: ${{ run.dir }}/report.xml

  - id: cases # an XML element is a list only where it repeats
    type: value
    value: ${{ [default(steps.report.data.testsuites.testsuite.testcase, [])].flatten() }}

  - id: failures
    type: value
    value: |
      ${{ steps.cases.data.filter(c, has(c.failure) || has(c.error)).map(c,
        cel.bind(problem, [default(c.failure, []), default(c.error, [])].flatten().first(),
        cel.bind(trace, default(problem['#text'], ''), {
          'test': [c['@classname'], c['@name']].filter(part, part != '').join('.').truncate(200),
          'error': default(regex.extract(trace, r'(?m)^E +(.+)'), problem['@message'] + trace).truncate(200),
          'at': default(regex.extractAll(trace, r'(?m)^(\S.*?:\d+): in ').last(), null)
        }))) }}

result:
  passed: ${{ steps.cases.data.filter(c, !has(c.failure) && !has(c.error) && !has(c.skipped)).size() }}
  failed: ${{ size(steps.failures.data) }}
  skipped: ${{ steps.cases.data.filter(c, has(c.skipped)).size() }}
  causes: |
    ${{ steps.failures.data.groupBy(f, toJson([f.error, f.at])).values()
      .sortBy(same, -size(same)).truncate(inputs.limit)
      .map(same, {
        'error': same[0].error,
        'at': same[0].at,
        'count': size(same),
        'tests': same.truncate(3).map(f, f.test)
      }) }}
