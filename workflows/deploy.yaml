description: >-
  Deploy a commit once a person approves: unpack it under TARGET/releases, point TARGET/current at it, and wait
  for the site to report it. If it never does, go back to the release before.

inputs:
  target: {type: string, minLength: 1, description: The folder whose `current` link the site is served from}
  health_url: {type: string, description: A URL whose response holds the live release's REVISION file}
  ref: {type: string, default: HEAD, description: The commit or tag to deploy}
  checks: {type: integer, default: 30, minimum: 1, description: How many times to ask health_url}
  interval: {type: number, default: 2, minimum: 0, description: Seconds between checks}

env: # for every script
  TARGET: ${{ inputs.target }}

steps:
  - id: commit # fixed now, as the branch may move while the approval waits
    type: script
    idempotent: true
    run: [git, rev-parse, --verify, --end-of-options, "${{ inputs.ref }}^{commit}"]

  - id: summary
    type: script
    idempotent: true
    run: [git, show, --stat, --no-color, "${{ steps.commit.text }}"]

  # The run can wait here for days, with no process alive. A rejection ends it.
  - id: approve
    type: approval
    message: Deploy ${{ inputs.ref }} (${{ steps.commit.text.truncate(12) }}) to ${{ inputs.target }}?
    details: ${{ steps.summary.text }}

  - id: lock
    type: script
    run: |
      mkdir -p -- "$TARGET/releases"
      mkdir -- "$TARGET/lock" || { echo "Another deploy is under way." >&2; exit 1; }

  - id: before
    type: script
    idempotent: true
    ok_codes: [0, 1] # the first deploy finds no link
    run: [readlink, --, "${{ inputs.target }}/current"]

  - id: unpack
    type: script
    idempotent: true
    env: {COMMIT: "${{ steps.commit.text }}"}
    run: |
      release=$TARGET/releases/$COMMIT
      if [ ! -d "$release" ]; then
        mkdir -p -- "$release.partial"
        git archive "$COMMIT" | tar -xf - -C "$release.partial"
        echo "$COMMIT" > "$release.partial/REVISION"
        mv -- "$release.partial" "$release"
      fi

  - id: rollout
    type: group
    steps:
      - id: switch
        type: script
        idempotent: true
        run: [ln, -sfn, --, "releases/${{ steps.commit.text }}", "${{ inputs.target }}/current"]

      - id: health # a refused connection, an error status and the old revision all mean "not yet"
        type: http
        url: ${{ inputs.health_url }}
        timeout: 10s
        retry:
          until: steps.health.text.contains(steps.commit.text)
          attempts: ${{ inputs.checks }}
          delay: ${{ inputs.interval }}
          max_delay: ${{ inputs.interval }}
    on_error: # the run still fails after this, so the caller hears of it
      - id: roll_back
        type: script
        idempotent: true
        env: {BEFORE: "${{ steps.before.text }}"}
        run: if [ -n "$BEFORE" ]; then ln -sfn -- "$BEFORE" "$TARGET/current"; else rm -f -- "$TARGET/current"; fi

finally: # after success, failure or cancel
  - id: unlock
    type: script
    when: steps.lock.status == 'succeeded' # never another run's lock
    run: [rmdir, --, "${{ inputs.target }}/lock"]

result:
  deployed: ${{ steps.commit.text }}
  replaced: "${{ steps.before.text == '' ? null : basename(steps.before.text) }}"
