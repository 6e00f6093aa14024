"""A workflow as lines that a person can read."""

from collections.abc import Iterator

from flowtool.language.model import Action, Block, Branch, Call, Group, Loop, Node, Stop, Workflow
from flowtool.language.template import Template
from flowtool.service.expressions import unbraced
from flowtool.values import as_text


def plan(workflow: Workflow) -> list[str]:
    return [*_block(workflow.body.steps, ""), *_labelled("finally", workflow.body.cleanup, "")]


def _block(block: Block, indent: str) -> Iterator[str]:
    for before, node in zip([None, *block.nodes], block.nodes, strict=False):
        notes = "; ".join(_notes(node, before))
        what = _what(node).replace("\n", f"\n{indent}      ")
        yield f"{indent}{node.id}{f' ({notes})' if notes else ''}: {node.type} {what}".rstrip()
        yield from _inside(node, indent + "  ")
        yield from _labelled("on error", node.handler, indent + "  ")


def _inside(node: Node, indent: str) -> Iterator[str]:
    match node.body:
        case Group(steps, cleanup):
            yield from _block(steps, indent)
            yield from _labelled("finally", cleanup, indent)
        case Loop(steps):
            yield from _block(steps, indent)
        case Branch(conditions, cases, otherwise, _, claims):
            for number, (condition, case) in enumerate(zip(conditions, cases, strict=True)):
                label = (
                    f"if a model finds that {as_text(claims[number]).strip()}"
                    if number in claims
                    else f"when {_source(condition)}"
                )
                yield from _labelled(label, case, indent)
            yield from _labelled("otherwise", otherwise, indent)


def _labelled(label: str, block: Block | None, indent: str) -> Iterator[str]:
    if block:
        yield f"{indent}{label}:"
        yield from _block(block, indent + "  ")


def _what(node: Node) -> str:
    match node.body:
        case Action(kind):
            return "" if kind.pure else kind.summary(node.written)
        case Loop(_, until):
            return f"until {_source(until)}"
        case Call(child):
            return child.name
        case Stop(_, error):
            return f"with the error {_source(error)}" if error else ""
    return ""


def _notes(node: Node, before: Node | None) -> Iterator[str]:
    if before and before.id not in node.needs:
        yield f"after {', '.join(node.needs)}" if node.needs else "at once"
    if node.for_each:
        yield f"for each of {_source(node.for_each)}"
    if condition := node.when or node.filter:
        yield f"if {_source(condition)}"
    if node.written.get("retry"):
        yield f"until {_source(node.retry_until)}" if node.retry_until else "retried"
    if node.verify:
        yield "judged by a model" if node.judge else "verified"
    if node.continues:
        yield "may fail"


def _source(template: Template) -> str:
    return unbraced(" ".join(as_text(template.written).split()))
