- name: hands the files that match to the program
  inputs: {level: warning}
  mocks:
    logs: {data: [api.log, old/api.log.gz]}
    triage:
      data: &found
        lines: 900
        levels: {error: 3}
        problems: [{level: error, count: 3, first: "api.log:17", example: ERROR disk full}]
  expect:
    result: *found
    check: "calls.triage[0].stdin == {'files': ['api.log', 'old/api.log.gz'], 'level': 'warning', 'limit': 10}"

- name: refuses a pattern that matches nothing
  inputs: {glob: "*.lgo"}
  mocks:
    logs: {data: []}
  expect:
    error: {code: stopped, message: No file matches *.lgo}

- name: refuses a report of the wrong shape
  mocks:
    logs: {data: [api.log]}
    triage: {text: '{"lines": 900}'}
  expect:
    error: {step: triage, code: schema_mismatch}
