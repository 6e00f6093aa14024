# To have it every morning: flowtool schedule set daily_digest -i feed=URL
description: Add the entries of an RSS or Atom feed that are new since the last run to a Markdown digest.

inputs:
  feed: {type: string, description: URL of the feed}
  file: {type: string, default: DIGEST.md, description: The file to add to}

schedule: {cron: "0 8 * * *"} # only a suggestion, until a person sets it
state_key: ${{ inputs.feed }} # each feed has a memory of its own

steps:
  - id: feed
    type: http
    url: ${{ inputs.feed }}
    parse: xml
    retry: {attempts: 3, delay: 10s}
    verify: {check: has(steps.feed.data.rss) || has(steps.feed.data.feed)}

  # XML gives a list only where an element repeats, and a map where it has attributes.
  - id: entries
    type: value
    value: |
      ${{ [default(steps.feed.data.rss.channel.item, default(steps.feed.data.feed.entry, []))].flatten()
        .map(entry, entry.transformMap(name, found, [found].flatten()
          .map(each, type(each) != map ? each
            : default(each['@rel'], 'alternate') == 'alternate' ? default(each['@href'], default(each['#text'], null))
            : null)
          .filter(text, text != null)))
        .map(entry, {
          'id': default(entry.guid[0], default(entry.id[0], default(entry.link[0], default(entry.title[0], '')))),
          'title': regex.replace(default(entry.title[0], 'Untitled'), r'\s+', ' '),
          'link': default(entry.link[0], inputs.feed)
        }) }}

  - id: new
    type: value
    value: ${{ steps.entries.data.filter(entry, !(entry.id in default(state.seen, []))) }}

  - id: nothing_new
    type: stop
    when: size(steps.new.data) == 0
    result: {new: 0, titles: []}

  - id: write
    type: write_file
    path: ${{ inputs.file }}
    append: true
    content: |+
      ## ${{ formatTime(now(), '%Y-%m-%d') }}

      ${{ steps.new.data.map(entry, '- %s <%s>'.format([entry.title, entry.link])).join('\n') }}

  # Kept only if the run succeeds, so after a failure the same entries are still new.
  - id: keep
    type: remember
    values:
      seen: |
        ${{ (steps.entries.data.map(entry, entry.id) + default(state.seen, [])).distinct()
          .truncate(size(steps.entries.data) + 1000) }}

result:
  new: ${{ size(steps.new.data) }}
  titles: ${{ steps.new.data.truncate(20).map(entry, entry.title) }}
