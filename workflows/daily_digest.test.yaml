- name: lists the items of an RSS feed and remembers them
  inputs: &inputs {feed: "https://news.example/feed"}
  mocks:
    feed:
      text: |
        <rss><channel>
          <item><title>Tides</title><link>https://news.example/2</link><guid isPermaLink="false">n2</guid></item>
          <item><title>Frost</title><link>https://news.example/1</link></item>
        </channel></rss>
    write: {}
  expect:
    result: {new: 2, titles: [Tides, Frost]}
    check:
      - calls.write[0].content.contains('- Tides <https://news.example/2>\n- Frost <https://news.example/1>\n')
      - steps.keep.data.seen == ['n2', 'https://news.example/1']

- name: reads an Atom feed with a single entry
  inputs: *inputs
  mocks:
    feed:
      text: |
        <feed xmlns="http://www.w3.org/2005/Atom"><entry>
          <id>urn:a</id><title type="text">Thaw</title>
          <link rel="edit" href="https://news.example/edit"/><link href="https://news.example/a"/>
        </entry></feed>
    write: {}
  expect:
    check: calls.write[0].content.contains('- Thaw <https://news.example/a>')

- name: writes nothing when nothing is new
  inputs: *inputs
  mocks:
    feed: {text: "<rss><channel><title>Quiet</title></channel></rss>"}
  expect:
    result: {new: 0, titles: []}

- name: refuses a page that is no feed
  inputs: *inputs
  mocks:
    feed: {text: "<html><body>Moved</body></html>"}
  expect:
    error: verify_failed
