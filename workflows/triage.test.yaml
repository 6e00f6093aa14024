- name: asks no model about an empty message
  inputs: {message: " "}
  expect:
    result: {queue: none}

- name: gives the queue that the branch chose
  inputs: {message: I was charged twice}
  mocks:
    sort: {data: {queue: billing}}
  expect:
    result: {queue: billing}
