- name: asks for both files in the chosen folder
  inputs: {topic: retries, folder: docs/retries}
  mocks:
    write: {data: {sources: [src/retry.py]}}
  expect:
    check:
      - result.files.map(file, basename(file)) == ['README.md', 'examples.md']
      - result.files.all(file, file.contains('/docs/retries/'))

- name: fails when the guide rests on no file
  inputs: {topic: retries}
  mocks:
    write: {data: {sources: []}}
  expect:
    error: schema_mismatch
