- name: sorts the commits since the last tag into sections
  mocks:
    tag: {text: "v1.2.0\n"}
    log:
      text: |
        a1 feat(api)!: drop the v1 routes
        b2 Fix the date parser
        c3 feat: export to CSV
        d4 Speed up the index
  expect:
    result:
      since: v1.2.0
      commits: 4
      notes: |-
        ## Breaking changes

        - drop the v1 routes (a1)

        ## Added

        - export to CSV (c3)

        ## Fixed

        - Fix the date parser (b2)

        ## Changed

        - Speed up the index (d4)
    check: "'v1.2.0..HEAD' in calls.log[0].run"

- name: looks for no tag when given one, and cuts a long section short
  inputs: {since: 1.10, limit: 1}
  mocks:
    log: {text: "a1 Fix one\nb2 Fix two\nc3 Fix three\n"}
  expect:
    result: {since: "1.10", commits: 3, notes: "## Fixed\n\n- Fix one (a1)\n- and 2 more"}
    check: steps.tag.status == 'skipped'

- name: takes the whole history when there is no tag
  mocks:
    tag: {exit_code: 128, stderr: "fatal: No names found, cannot describe anything."}
    log: {text: "a1 Add a README\n"}
  expect:
    check:
      - result.since == null
      - "'HEAD' in calls.log[0].run"

- name: fails on a release that git does not know
  inputs: {since: v9}
  mocks:
    log: {exit_code: 128, stderr: "fatal: bad revision 'v9..HEAD'"}
  expect:
    error: {step: log, code: exit_code, message: bad revision}
