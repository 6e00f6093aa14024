# Needs this in flowtool.yaml, and `pip install mcp-server-git`:
#   mcp_servers:
#     git: {command: mcp-server-git}
description: >-
  Sort the local git branches by the state of their latest pull request on GitHub: open, merged, closed or none.
  Finds the squash-merged branches that `git branch --merged` misses.

inputs:
  repo: {type: string, pattern: '^[\w.-]+/[\w.-]+$', description: OWNER/NAME}
  fork: {type: string, required: false, description: Owner of the fork that the branches are pushed to}
  api: {type: string, default: "https://api.github.com", description: Base URL of the API}

steps:
  - id: branches
    type: tool
    tool: git.git_branch
    args: {repo_path: "${{ project.dir }}", branch_type: local}

  - id: pulls
    type: http
    needs: []
    url: ${{ inputs.api }}/repos/${{ urlPath(inputs.repo) }}/pulls
    query: {state: all, per_page: 100}
    # For a private repository, or one with thousands of pull requests, add:
    # auth: {bearer: "${{ secrets.GITHUB_TOKEN }}"}
    retry: 3
    paginate: # follows the Link header, and keeps three fields of each item
      items: |
        page.map(pull, {
          'number': pull.number,
          'head': default(pull.head.label, ''),
          'state': pull.merged_at != null ? 'merged' : pull.state
        })

  - id: joined
    type: value
    value: |
      ${{ cel.bind(owner, default(inputs.fork, inputs.repo.split('/')[0]),
        cel.bind(byHead, steps.pulls.data.groupBy(pull, pull.head.lowerAscii()),
          regex.extractAll(steps.branches.text, r'(?m)^[*+ ]*([^\s*+]\S*)$').map(branch, {
            'branch': branch,
            'pulls': default(byHead[(owner + ':' + branch).lowerAscii()], []).sortBy(pull, -pull.number)
          }))) }}

result:
  pull_requests: ${{ size(steps.pulls.data) }}
  branches: |
    ${{ steps.joined.data.groupBy(b, default(b.pulls[0].state, 'none'))
      .transformMap(state, branches, branches.map(b,
        state == 'none' ? b.branch : '%s #%d'.format([b.branch, b.pulls[0].number]))) }}
