- name: asks no model about an empty message
  inputs: {message: " "}
  expect:
    result: {queue: none}

- name: takes the first case that the judge passes
  inputs: {message: I was charged twice}
  mocks:
    sort/judge: {data: [{verdict: fail}, {verdict: unsure}, {verdict: pass}]}
  expect:
    result: {queue: billing}
    check: calls['sort/judge'][0].subject == inputs.message
