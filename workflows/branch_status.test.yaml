- name: sorts each branch by its latest pull request
  inputs: {repo: acme/shop}
  mocks:
    branches: {text: "* main\n  search\n  old-cart\n"}
    pulls: # the items of all pages, as `paginate.items` leaves them
      data:
        - {number: 4, head: "acme:search", state: closed}
        - {number: 9, head: "Acme:search", state: open}
        - {number: 7, head: "acme:old-cart", state: merged}
        - {number: 8, head: "stranger:main", state: open}
  expect:
    result:
      pull_requests: 4
      branches: {none: [main], open: ["search #9"], merged: ["old-cart #7"]}
    check: calls.pulls[0].url == 'https://api.github.com/repos/acme/shop/pulls'

- name: asks again after a bad gateway, and looks in the fork
  inputs: {repo: acme/shop, fork: ada}
  mocks:
    branches: {text: "* typo\n"}
    pulls:
      - {status_code: 502}
      - {data: [{number: 2, head: "ada:typo", state: merged}]}
  expect:
    result: {pull_requests: 1, branches: {merged: ["typo #2"]}}

- name: gives up after three attempts
  inputs: {repo: acme/shop}
  mocks:
    branches: {text: "* main\n"}
    pulls: {status_code: 503}
  expect:
    error: {step: pulls, code: http_status}
    check: size(calls.pulls) == 3
