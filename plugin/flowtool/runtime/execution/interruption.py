"""The question about a step that was stopped in flight."""

from flowtool.engine.rulings import ruling_schema
from flowtool.engine.scope import Position
from flowtool.runtime.records import Asked

INTERRUPTED = "interrupted"
STOPPED = "was stopped while it ran, or its output is lost"
DROPPED_AT_QUESTION = (
    "was stopped at its question, as the process that held its call ended before the answer came"
    " (`retry` gives that answer if the question comes again)"
)


def interruption(position: Position, cause: str) -> Asked:
    node, file = position.node, position.scope.frame.workflow.source.file
    assert node
    title = f" ({node.title})" if node.title else ""
    message = (
        f"The {node.type} step `{position.path}`{title}, at {file or 'line'}:{node.line}, {cause},"
        " and it is not safe to repeat. Find out whether it did its work, then choose."
    )
    schema = ruling_schema(node, "accept: it did its work, go on. retry: run it again. fail: give it up")
    return Asked(INTERRUPTED, message, schema, person=True)
