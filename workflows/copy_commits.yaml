# Needs this in flowtool.yaml, `pip install mcp-server-git`, and Node.js:
#   mcp_servers:
#     git: {command: mcp-server-git}
#     memory: {command: npx, args: [-y, "@modelcontextprotocol/server-memory"]}
description: >-
  Copy the latest commit messages from the git server into the memory server's knowledge graph, where they can
  be searched. Skips those that are there already, so a second call finishes what the first could not.

inputs:
  count: {type: integer, default: 100, minimum: 1, description: How many of the latest commits to copy}

steps:
  - id: log
    type: tool
    tool: git.git_log
    args: {repo_path: "${{ project.dir }}", max_count: "${{ inputs.count }}"}

  - id: commits # from the first server's text to the second's records
    type: value
    value: |
      ${{ regex.replace(steps.log.text, r'(?m)^Commit: (\w+\nAuthor: .*\nDate: .*\nMessage: )', '\x00\\1')
        .split('\x00').slice(1).map(entry, entry.split('\n', 4)).map(lines, {
          'name': lines[0],
          'entityType': 'commit',
          'observations': lines.slice(1).map(line, line.trim())
        }) }}

  - id: known
    type: tool
    tool: memory.open_nodes
    args:
      names: ${{ steps.commits.data.map(c, c.name) }}

  - id: missing
    type: value
    value: |
      ${{ cel.bind(known, steps.known.data.entities.groupBy(e, e.name),
        steps.commits.data.filter(c, !(c.name in known))) }}

  - id: copy
    type: tool
    tool: memory.create_entities
    for_each: steps.missing.data
    args:
      entities: ["${{ item }}"]
    idempotent: true # the server ignores a name that it has
    concurrency: 1 # and it rewrites one file on each call
    retry: {attempts: 3, delay: 0.2s} # for each item on its own
    on_error: continue # one that keeps failing does not stop the rest

result:
  copied: ${{ size(steps.missing.data) - size(steps.copy.failures) }}
  already_there: ${{ size(steps.commits.data) - size(steps.missing.data) }}
  failed: ${{ size(steps.copy.failures) }}
  first_failures: |
    ${{ steps.copy.failures.truncate(5).map(f, {
      'commit': steps.missing.data[f.index].name,
      'error': f.error.message.truncate(200)
    }) }}
