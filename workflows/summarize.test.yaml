- name: redrafts with the critic's faults in hand
  inputs: &inputs {file: minutes.txt, words: 10}
  mocks:
    source: &minutes The launch moves to May. The budget stays.
    draft: [The launch moves., The launch moves to May.]
    critic: [{data: [It omits the month]}, {data: []}]
  expect:
    result: {summary: The launch moves to May., faults: [], drafts: 2}
    check: calls.draft[1].prompt.contains('It omits the month')

- name: sends back a draft that is too long, and stops at three with the faults that are left
  inputs: *inputs
  mocks:
    source: *minutes
    draft: [a b c d e f g h i j k, One., Two., Three.]
    critic: {data: [It is vague]}
  expect:
    result: {summary: Three., faults: [It is vague], drafts: 3}
