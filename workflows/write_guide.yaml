# Needs, in flowtool.yaml, a default model, such as `models: {default: claude-code}`
description: Write a guide to one topic of this project, from its files, as a README.md and an examples.md in a folder.

inputs:
  topic: {type: string, description: What the guide explains}
  folder:
    type: string
    default: docs/guide
    pattern: '^[\w-]+(/[\w-]+)*$'
    description: Where its two files go

steps:
  - id: write
    type: agent
    system: You write short, exact documentation. State only what you have read in the project's files.
    prompt: |
      Write a guide to this topic: ${{ inputs.topic }}

      README.md explains it, and examples.md shows it in use. Ask if the topic could mean several things.
      When both are written, name the files that you drew on.
    tools: [read_file, list_files, write_file, ask]
    produces: # it is reminded until both exist
      - ${{ inputs.folder }}/README.md
      - ${{ inputs.folder }}/examples.md
    guardrails:
      - deny: write_file
        when: "!args.path.startsWith(inputs.folder + '/')"
        reason: Write only in ${{ inputs.folder }}.
    budget: {turns: 40}
    timeout: 20m
    output_schema:
      type: object
      properties:
        sources: {type: array, items: {type: string}, minItems: 1, maxItems: 50}
      required: [sources]

result:
  files: ${{ steps.write.files }}
  sources: ${{ steps.write.data.sources }}
