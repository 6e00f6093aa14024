- name: copies only the commits that are missing
  mocks:
    log: &two_commits
      text: |
        Commit history:
        Commit: aaa111
        Author: Ada
        Date: 2030-01-02
        Message: Add search

        Commit: bbb222
        Author: Ben
        Date: 2030-01-01
        Message: Start
    known: {data: {entities: [{name: bbb222}]}}
    copy: {}
  expect:
    result: {copied: 1, already_there: 1, failed: 0, first_failures: []}
    check:
      - calls.copy.map(call, call.args.entities[0].name) == ['aaa111']
      - "calls.copy[0].args.entities[0].observations.last() == 'Message: Add search'"

- name: retries each commit alone, and goes on past one that keeps failing
  mocks:
    log: *two_commits
    known: {data: {entities: []}}
    copy[0]: {error: {code: tool_error, message: the graph is locked}}
    copy[1]: [{error: {code: tool_error, message: busy}}, {}]
  expect:
    result:
      copied: 1
      already_there: 0
      failed: 1
      first_failures: [{commit: aaa111, error: the graph is locked}]
    check: size(calls['copy[0]']) == 3 && size(calls['copy[1]']) == 2
