description: >-
  Find the most frequent errors in log files of any size, gzipped too.
  Lines that differ only in times, numbers and ids count as one problem.

inputs:
  glob: {type: string, default: "**/*.{log,log.gz}", description: The log files to read}
  level: {type: string, enum: [warning, error, fatal], default: error, description: The mildest level to report}
  limit: {type: integer, default: 10, minimum: 1, description: How many problems to list}

steps:
  - id: logs
    type: list_files
    glob: ${{ inputs.glob }}

  - id: none_found # "no errors" would be the wrong answer to a mistyped pattern
    type: stop
    when: size(steps.logs.data) == 0
    error: No file matches ${{ inputs.glob }}

  # An expression holds its data in memory, so the logs go to a program that streams them.
  - id: triage
    type: script
    idempotent: true
    run: [python3, "${{ workflow.dir }}/log_triage.py"]
    stdin: # arrives as JSON
      files: ${{ steps.logs.data }}
      level: ${{ inputs.level }}
      limit: ${{ inputs.limit }}
    output_schema: # the last step's output is the result
      type: object
      required: [lines, levels, problems]
      properties:
        lines: {type: integer}
        levels: {type: object}
        problems: {type: array}
