- name: groups the failures that share a cause
  inputs: {path: tests/unit, keyword: cart}
  mocks:
    pytest: {exit_code: 1}
    report:
      text: |
        <testsuites><testsuite>
        <testcase classname="test_cart" name="test_empty"/>
        <testcase classname="test_cart" name="test_tax"><skipped message="later"/></testcase>
        <testcase classname="test_cart" name="test_add"><failure message="KeyError">cart.py:8: in total
        E   KeyError: 'price'</failure></testcase>
        <testcase classname="test_cart" name="test_remove"><failure message="KeyError">cart.py:8: in total
        E   KeyError: 'price'</failure></testcase>
        </testsuite></testsuites>
  expect:
    result:
      passed: 1
      failed: 2
      skipped: 1
      causes:
        - {error: "KeyError: 'price'", at: "cart.py:8", count: 2, tests: [test_cart.test_add, test_cart.test_remove]}
    check:
      - calls.pytest[0].args == ['tests/unit']
      - calls.pytest[0].env.REPORT == calls.report[0].path

- name: gives zeros when there are no tests
  mocks:
    pytest: {exit_code: 5}
    report: {text: '<testsuites><testsuite tests="0"/></testsuites>'}
  expect:
    result: {passed: 0, failed: 0, skipped: 0, causes: []}

- name: fails when pytest itself can't run
  mocks:
    pytest: {exit_code: 127, stderr: "pytest: command not found"}
  expect:
    error: {step: pytest, code: exit_code, message: command not found}
