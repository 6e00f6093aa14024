# Needs, in flowtool.yaml, a default model, such as `models: {default: claude-code}`
description: Review the changes since a commit for bugs. Gives only the findings that a second agent could confirm.

inputs:
  base: {type: string, default: HEAD, description: The commit or branch to compare the working tree with}

budget: {turns: 80}

steps:
  - id: diff
    type: script
    idempotent: true
    run: [git, diff, --no-ext-diff, --no-color, --relative, --end-of-options, "${{ inputs.base }}", --]

  - id: unchanged
    type: stop
    when: steps.diff.text == ''
    result: {confirmed: [], dismissed: 0}

  - id: review
    type: agent
    system: You review code for bugs that would change what it does. Style is not your concern.
    prompt: |
      Review this change. Read the files around it where the diff is not enough.

      ${{ steps.diff.text }}
    max_input_bytes: 200000
    tools: [read_file, list_files]
    output_schema:
      type: array
      maxItems: 10
      items:
        type: object
        properties:
          file: {type: string, description: Its path from the project's folder}
          line: {type: integer}
          problem: {type: string, description: "What goes wrong, and for which input"}
        required: [file, line, problem]
    verify: # a finding about a file that did not change is sent back
      check: steps.review.data.all(finding, steps.diff.text.contains('/' + finding.file))
      on_fail: warn

  - id: verifier # each in a fresh context, which has not seen the reviewer's reasoning
    type: agent
    for_each: steps.review.data
    system: You test a reviewer's claim against the code. Try to refute it, and confirm only what you can trace.
    prompt: ${{ item }}
    tools: [read_file, list_files]
    output_schema:
      type: object
      properties:
        evidence: {type: string}
        confirmed: {type: boolean}
      required: [evidence, confirmed]

result:
  confirmed: |
    ${{ steps.verifier.data.transformList(i, said, said.confirmed,
      steps.review.data[i].merge({'evidence': said.evidence.truncate(300)})) }}
  dismissed: ${{ size(steps.verifier.data.filter(said, !said.confirmed)) }}
