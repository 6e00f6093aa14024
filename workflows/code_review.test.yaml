- name: keeps only what the verifier confirms
  mocks:
    diff: "+++ b/cart.py\n+total = price / count"
    review:
      - data: [{file: other.py, line: 1, problem: Not in this change}]
      - data:
          - {file: cart.py, line: 4, problem: It divides by zero}
          - {file: cart.py, line: 4, problem: The price may be text}
    verifier[0]: {data: {evidence: An empty cart has a count of 0, confirmed: true}}
    verifier[1]: {data: {evidence: It is parsed on line 2, confirmed: false}}
  expect:
    result:
      confirmed: [{file: cart.py, line: 4, problem: It divides by zero, evidence: An empty cart has a count of 0}]
      dismissed: 1

- name: asks no model when nothing has changed
  mocks:
    diff: ""
  expect:
    result: {confirmed: [], dismissed: 0}
