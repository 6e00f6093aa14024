"""Says what was meant by a field that a value or a step does not have."""

from dataclasses import dataclass

from flowtool.language.cel.tree import Node as Part
from flowtool.language.cel.tree import Select
from flowtool.language.check.findings import Findings
from flowtool.language.check.shapes import ANY, Shape
from flowtool.language.check.words import OUTPUT_WORDS, STATUSES, STEP_FIELDS
from flowtool.language.model import Action, Node
from flowtool.language.text.issues import choices
from flowtool.step.spelling import meant, misspelling


@dataclass(frozen=True, eq=False, kw_only=True)
class StepShape(Shape):
    """`steps.ID`."""

    node: Node
    output: Shape = ANY
    """What a block or a `for_each` takes from it."""
    is_text: bool | None = None
    """Whether that is its `text`, rather than its `data`, if this is known."""


def report_step_field(findings: Findings, part: Part, step: StepShape, name: str, is_read_into: bool) -> None:
    """`is_read_into`: a field or an item is taken from this field in turn."""
    start = f"`steps.{step.node.id}` has no `{name}`."
    word, own = findings.word(part), step.node.body.kind.other_fields if isinstance(step.node.body, Action) else {}
    is_dotted = isinstance(part, Select)
    if name in step.fields["data"].fields:
        findings.report("unknown_field", f"{start} Write `data.{name}`", word, f"data.{name}" if is_dotted else None)
    elif here := meant(name, step.fields, own, STEP_FIELDS):
        findings.report("unknown_field", f"{start} Write `{here}`", word, here)
    elif name in OUTPUT_WORDS:
        here = "data" if is_read_into or step.is_text is False else "text" if step.is_text else None
        advice = f"Write `{here}`" if here else "Write `data` for the parsed output, or `text`"
        findings.report("unknown_field", f"{start} {advice}", word, here)
    elif status := meant(name, ("succeeded", "failed", "skipped"), STATUSES):
        test = f"steps.{step.node.id}.status == '{status}'"
        is_whole = part is findings.site.expression.tree
        findings.report("unknown_field", f"{start} Write `{test}`", part, test if is_whole else f"({test})")
    else:
        into = f" A field of its output is `data.{name}`." if step.fields["data"].others == "any" else ""
        many = " With `for_each`, `data` lists the outputs." if step.node.for_each else ""
        findings.report("unknown_field", f"{start}{many or into} {choices(name, step.fields)}", word)


def report_unlisted_field(findings: Findings, part: Part, owner: Part, shape: Shape, name: str) -> None:
    """Where the schema leaves room for the field, this only warns: if it is absent, reading it fails by name."""
    shown, word = findings.shown(owner), findings.word(part)
    if shape.others == "none":
        fix = misspelling(name, shape.fields)
        message = f"{shown} has no `{name}`. {choices(name, shape.fields)}"
        findings.report("unknown_field", message, word, fix if fix and fix.isidentifier() else None)
    else:
        advice = "If it is there all the same, list it in the schema or read it with default()"
        message = f"the schema of {shown} lists no `{name}`. {choices(name, shape.fields)}. {advice}"
        findings.report("unknown_field", message, word, warning=True)


def report_not_a_map(findings: Findings, part: Part, owner: Part, shape: Shape, name: str) -> None:
    message, fix = f"{findings.shown(owner)} is {shape}, so it has no `{name}`", None
    if name in ("length", "size", "count") and shape.may_be("list", "string"):
        message += ": write size(x)"
        fix = "size()" if isinstance(part, Select) else None
    elif shape.is_a("list"):
        message += ": pick an item with [0], or read each with map(x, …)"
    elif shape.is_a("string"):
        message += ": JSON is read by a step's `data` or `parse`, or by parseJson(x)"
    findings.report("wrong_type", message, findings.word(part), fix)
