- name: gives the page's confirmation
  inputs: &inputs {url: "https://club.example/join", values: {name: Ada}}
  mocks:
    fill: {data: {sent: true, page_says: Welcome}}
  expect:
    result: {sent: true, page_says: Welcome}
    check: calls.fill[0].prompt.contains('{"name":"Ada"}')

- name: fails when the form could not be sent
  inputs: *inputs
  mocks:
    fill: {data: {sent: false, page_says: An email address is required}}
  expect:
    error: {code: stopped, message: An email address is required}
