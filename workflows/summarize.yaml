# Needs, in flowtool.yaml, a default model, such as `models: {default: claude-code}`
description: Summarize a text file, and refine the summary until a second reading finds nothing wrong or missing.

inputs:
  file: {type: string, description: A text file of up to 200 KB}
  words: {type: integer, default: 150, minimum: 10, description: The longest that the summary may be}

budget: {turns: 15}

steps:
  - id: source
    type: read_file
    path: ${{ inputs.file }}
    parse: text

  - id: refine
    type: loop
    until: size(steps.critic.data) == 0 || index == 2
    steps:
      - id: draft
        type: model
        system: Summarize the user's document in at most ${{ inputs.words }} words. Reply with the summary alone.
        prompt: |
          <document>
          ${{ steps.source.text }}
          </document>
          ${{ previous == null ? '' : 'Mend the faults of this earlier summary: ' + toJson(previous) }}
        max_input_bytes: 220000
        verify: # one that is too long is sent back
          check: size(regex.extractAll(steps.draft.text, r'\S+')) <= inputs.words
          on_fail: fail

      - id: critic # in a context of its own, so it has no stake in the draft
        type: model
        system: >-
          List what the summary gets wrong about the document, and any main point that it leaves out
          and has room for in ${{ inputs.words }} words. List nothing if it is sound.
        prompt: |
          <document>
          ${{ steps.source.text }}
          </document>
          <summary>
          ${{ steps.draft.text }}
          </summary>
        max_input_bytes: 220000
        output_schema: {type: array, items: {type: string}, maxItems: 5}
    result:
      summary: ${{ steps.draft.text }}
      faults: ${{ steps.critic.data }}

result:
  summary: ${{ steps.refine.data.summary }}
  faults: ${{ steps.refine.data.faults }}
  drafts: ${{ size(steps.refine.rounds) }}
