"""What other workflow tools call things, and the word that is used here."""

from flowtool.step.spelling import folded

# Where a word has several meanings, the first that is a key in that place holds.
KEYS = {
    "when": "if condition cond run_if only_if case",
    "needs": "depends_on depends dependencies after requires wait_for upstream",
    "for_each": "each over iterate with_items items loop",
    "as": "item item_name loop_var var",
    "on_error": "catch on_failure on_fail errors rescue error_handler",
    "finally": "always cleanup",
    "schema": "output_schema",
    "output_schema": "schema result_schema response_schema",
    "parse": "format parse_as output_format response_format",
    "result": "outputs output return returns results value",
    "inputs": "input params parameters args arguments with",
    "steps": "tasks actions do then nodes body",
    "otherwise": "else default",
    "cases": "branches choices",
    "concurrency": "parallelism max_parallel max_concurrency concurrency_limit",
    "rate": "rate_limit",
    "timeout": "timeout_seconds time_limit",
    "attempts": "max_attempts max_attempt max count times tries limit",
    "delay": "interval wait delay_seconds",
    "max_iterations": "max_rounds max_iter max limit",
    "description": "desc summary",
    "title": "label display_name description",
    "type": "kind",
    "env": "environment",
    "error": "message reason",
    "check": "assert that",
}

_ONE_LIST = "a workflow is one list of `steps`; `needs` runs them side by side, and a `group` nests them"
_TRIGGERS = "a workflow has no triggers: it runs when it is called"
KEY_HINTS = {
    folded(word): hint
    for hint, words in {
        _ONE_LIST: "jobs stages",
        _TRIGGERS: "on trigger triggers",
        "write `when` on a step to skip it, or a `branch` with `cases` and `otherwise`": "then else",
        "write `retry`, the number of attempts in all, which is one more": "retries max_retries",
        "write `until`, with the opposite condition": "while",
        "write `for_each`": "strategy matrix",
        "write `on_error: continue`": "continue_on_error ignore_errors allow_failure continue_on_fail",
        "write `timeout`, as in `timeout: 5m`": "timeout_minutes",
        "a step's output needs no name: read it as `steps.ID.data` or `steps.ID.text`": "output outputs register",
        "a step's settings are keys of the step itself": "with config parameters params",
        "the delay doubles by itself, from `delay` up to `max_delay`": "backoff",
        "declare a constant as an input with a `default`, or as a `value` step": "vars variables",
        "a secret needs no declaration: write `${{ secrets.NAME }}` where it is used": "secrets",
    }.items()
    for word in words.split()
}

VALUES = {"continue": "ignore", "fail": "abort stop", "python": "python3 py", "node": "javascript js nodejs"}

SCHEMA_TYPES = {
    "string": "str text",
    "integer": "int",
    "number": "float double",
    "boolean": "bool",
    "array": "list",
    "object": "dict map",
}

SCHEMA_KEYS = {
    "enum": "options choices values",
    "default": "defaults",
    "minimum": "min",
    "maximum": "max",
    "description": "desc",
}

NAMES = {
    "inputs": "input params parameters args vars",
    "steps": "step tasks needs outputs nodes",
    "secrets": "secret",
    "previous": "prev",
    "index": "idx",
}

NAME_HINTS = {
    "env": "An expression can't read the environment: write `secrets.NAME` for a secret, or declare an input."
    " A script reads a variable as $NAME",
    "item": "Only a step with `for_each`, and the steps inside it, have an item",
    "index": "Only `for_each` and `loop` have an index",
    "previous": "Only the steps of a `loop` have it",
    "error": "It is there in `on_error`, `finally` and `retry.when`; elsewhere read `steps.ID.error`",
    "matrix": "Write `for_each`, and read `item`",
    "loop": "Write `index`, `item` or `previous`",
    "result": "A step's output is `steps.ID.data` or `steps.ID.text`",
    "output": "A step's output is `steps.ID.data` or `steps.ID.text`",
}

STEP_FIELDS = {
    "data": "json parsed structured_content value answer",
    "text": "stdout raw",
    "lines": "stdout_lines",
    "status": "outcome conclusion state",
    "rounds": "iterations",
    "failures": "errors",
}

# Either `data` or `text`, by the step.
OUTPUT_WORDS = ("output", "outputs", "result", "results", "body", "response", "content", "out")

STATUSES = {
    "succeeded": "success successful ok completed done",
    "failed": "failure error",
    "skipped": "skip",
}
