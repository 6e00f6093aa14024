- name: counts the notes and lists FIXMEs first
  mocks:
    search: # grep puts a NUL after each file name and line number
      text: "app.py\x003\x00# TODO: cache this\napp.py\x009\x00x = 1  # FIXME off by one\nlib/db.py\x0012\x00# TODO retry\n"
  expect:
    result:
      todo: 2
      fixme: 1
      files: 2
      notes:
        - "app.py:9: FIXME off by one"
        - "app.py:3: TODO: cache this"
        - "lib/db.py:12: TODO retry"

- name: counts every note but lists only as many as asked
  inputs: {folder: src, limit: 1}
  mocks:
    search: {text: "./b.py\x001:# TODO two\n./a.py\x007:# TODO one\n"}
  expect:
    result: {todo: 2, fixme: 0, files: 2, notes: ["a.py:7: TODO one"]}
    check: calls.search[0].cwd == 'src'

- name: takes no match for an answer
  mocks:
    search: {exit_code: 1}
  expect:
    result: {todo: 0, fixme: 0, files: 0, notes: []}
