# Needs, in flowtool.yaml, a default model, such as `models: {default: claude-code}`
description: Sort a user's message into a queue by what it means. A bug report also gets a title and its steps.

inputs:
  message: {type: string, description: What the user wrote}

steps:
  - id: sort
    type: branch
    input: ${{ inputs.message }}
    cases: # one request judges them all, and the first that holds runs
      - when: inputs.message.trim() == ''
        steps:
          - {id: empty, type: value, value: {queue: none}}

      - judge: It reports a way to get at accounts or data without permission
        steps:
          - {id: security, type: value, value: {queue: security}}

      - judge: It reports that the product does not work as it should
        steps:
          - id: report
            type: model
            system: Turn the user's message into a bug report. Use only what it says.
            prompt: ${{ inputs.message }}
            output_schema:
              type: object
              properties:
                title: {type: string, maxLength: 80}
                to_reproduce: {type: array, items: {type: string}}
              required: [title, to_reproduce]
          - {id: bug, type: value, value: {queue: bugs, report: "${{ steps.report.data }}"}}

      - judge: It is about a payment, an invoice or a refund
        steps:
          - {id: billing, type: value, value: {queue: billing}}
    otherwise: # also where the judge is unsure
      - {id: general, type: value, value: {queue: general}}
