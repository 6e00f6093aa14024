- name: ranks the tracked files and names the definition edited most
  mocks:
    tracked: {text: "app.py\x00notes.md\x00"}
    history: {text: "1\t0\tnotes.md\x004\t1\tapp.py\x0090\t90\tdeleted.py\x0010\t0\tapp.py\x00"}
    patches[0]:
      text: |
        @@ -3 +3 @@ def load():
        @@ -9 +9,2 @@ def save():
        @@ -11,0 +12 @@ def save():
    patches[1]: {text: "@@ -0,0 +1 @@\n"}
  expect:
    result:
      files_changed: 3
      hotspots:
        - {file: app.py, commits: 2, added: 14, deleted: 1, most_edited: "def save():"}
        - {file: notes.md, commits: 1, added: 1, deleted: 0, most_edited: null}
    check: calls.patches.map(call, call.run.last()) == ['app.py', 'notes.md']

- name: reads no patches in a repository with no commits
  mocks: {tracked: {}, history: {}}
  expect:
    result: {files_changed: 0, hotspots: []}
