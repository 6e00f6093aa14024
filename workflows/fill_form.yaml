# Needs this in flowtool.yaml, a default model, Node.js and Chrome:
#   mcp_servers:
#     browser: {command: npx, args: [-y, "@playwright/mcp@0.0.88", --headless, --isolated]}
description: Fill in the form on a web page with the given values and send it. Gives what the page then says.

inputs:
  url: {type: string, pattern: "^https?://", description: The page with the form}
  values: {type: object, description: What to enter. The names need not be those on the page}

steps:
  - id: fill
    type: agent
    prompt: |
      Open ${{ inputs.url }}, fill in its form with these values, and send it once:

      ${{ inputs.values }}

      Take a snapshot to see the page. If a required field has no value here, make none up and send nothing.
    tools: # none that runs code or uploads a file
      - browser.browser_navigate
      - browser.browser_snapshot
      - browser.browser_fill_form
      - browser.browser_select_option
      - browser.browser_click
      - browser.browser_wait_for
    guardrails:
      - deny: browser.browser_navigate
        when: args.url != inputs.url
        reason: Open only the page that you were given.
      - deny: browser.browser_snapshot
        when: has(args.filename)
        reason: Read the snapshot, and don't save it.
    budget: {turns: 20}
    output_schema:
      type: object
      properties:
        sent: {type: boolean, description: The page accepted the form}
        page_says: {type: string, description: "Its confirmation, or what stands in the way"}
      required: [sent, page_says]

  - id: not_sent
    type: stop
    when: "!steps.fill.data.sent"
    error: "The form was not sent: ${{ steps.fill.data.page_says }}"

result: ${{ steps.fill.data }}
