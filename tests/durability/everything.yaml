# Every construct. `act` leaves one line in `effects` each time that it runs, and `look` one in `looks`.
timeout: 1h
steps:
  - {id: first, type: script, run: [bash, act, first]}
  - {id: beside, type: script, needs: [], idempotent: true, run: [bash, look, beside]}
  - {id: count, type: ask, needs: [first, beside], message: How many?, schema: integer}
  - id: each
    type: group
    for_each: lists.range(steps.count.data)
    concurrency: 2
    rate: 200/s
    timeout: 1h
    steps:
      - {id: ok, type: approval, approver: anyone, message: "Item ${{ item }}?"}
      - {id: work, type: script, run: [bash, act, "each[${{ index }}]/work"]}
    finally:
      - {id: tidy, type: script, run: [bash, act, "each[${{ index }}]/tidy"]}
  - id: pick
    type: branch
    cases:
      - when: size(steps.each.data) > 100
        steps: [{id: never, type: script, run: [bash, act, never]}]
    otherwise:
      - {id: other, type: script, run: [bash, act, other], verify: {check: steps.other.text == 'other'}}
  - id: rounds
    type: loop
    until: index == 1
    steps:
      - {id: nap, type: sleep, duration: 10ms}
      - {id: turn, type: script, run: [bash, act, "rounds[${{ index }}]/turn"]}
  - id: poll
    type: value
    value: ${{ now() }}
    retry: {attempts: 999, delay: 5ms, max_delay: 5ms, until: "timestamp(steps.poll.data).getMilliseconds() % 3 == 0"}
  - id: broken
    type: script
    idempotent: true
    run: "false"
    retry: {attempts: 2, delay: 5ms}
    recover: true
    on_error:
      - {id: mend, type: script, run: [bash, act, mend]}
  - {id: event, type: signal, name: go}
  - {id: child, type: workflow, workflow: inner, inputs: {word: "${{ steps.event.data }}"}}
finally:
  - {id: last, type: script, run: [bash, act, last]}
result:
  - ${{ [steps.first.text, steps.beside.text, steps.each.data, steps.pick.text, steps.rounds.rounds] }}
  - ${{ [steps.broken.text, steps.child.data] }}
