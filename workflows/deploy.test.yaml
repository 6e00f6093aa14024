- name: deploys once approved, and polls until the site has the new commit
  inputs: &site {target: /srv/shop, health_url: "https://shop.example/REVISION"}
  answers:
    approve: {approved: true}
  mocks: &happy
    commit: {text: "bbb222\n"}
    summary: {text: 1 file changed}
    lock: {}
    before: {text: "releases/aaa111\n"}
    unpack: {}
    switch: {}
    health: [{status_code: 502}, {text: aaa111}, {text: bbb222}]
    unlock: {}
  expect:
    result: {deployed: bbb222, replaced: aaa111}
    check: size(calls.health) == 3 && size(calls.unlock) == 1

- name: waits for the approval before it takes the lock
  inputs: *site
  mocks: *happy
  expect:
    status: waiting
    check:
      - waiting[0].message == 'Deploy HEAD (bbb222) to /srv/shop?'
      - calls.lock == []

- name: touches nothing when rejected
  inputs: *site
  answers:
    approve: {approved: false, comment: not on a Friday}
  mocks: *happy
  expect:
    error: {step: approve, code: rejected}
    check: calls.lock == [] && calls.unlock == []

- name: goes back to the release before when the site never reports the commit
  inputs: *site
  answers:
    approve: {approved: true}
  mocks:
    <<: *happy
    health: {text: aaa111}
    roll_back: {}
  expect:
    error: {step: health, code: until_not_met}
    check:
      - size(calls.health) == 30
      - calls.roll_back[0].env.BEFORE == 'releases/aaa111'
      - steps.unlock.status == 'succeeded'

- name: leaves another deploy's lock alone
  inputs: *site
  answers:
    approve: {approved: true}
  mocks:
    <<: *happy
    lock: {exit_code: 1, stderr: Another deploy is under way.}
  expect:
    error: {step: lock, message: Another deploy is under way.}
    check: calls.unlock == []
