"""Finds other tools' templates, such as `{{ steps.x }}`, which are plain text here."""

import re
from collections.abc import Collection

from flowtool.language.model import Workflow
from flowtool.language.text.repairs import Edit, texts
from flowtool.language.text.source import Reading
from flowtool.step import FlowError
from flowtool.step.pieces import split
from flowtool.values import clip

_TEMPLATE = re.compile(r"(?<![${])(?P<opening>\{\{|\$\{) ?(?P<name>\$?\w+)(?:\.(?P<member>\w+))?[^{}\n]{0,200}\}\}?")
_PROSE = ("description", "title", "inputs", "output_schema")


def check_braces(workflow: Workflow, reading: Reading) -> None:
    members: dict[str, Collection[str]] = {
        "inputs": workflow.inputs,
        "steps": workflow.nodes,
        "outputs": workflow.nodes,
    }
    items = {node.item_name for node in workflow.nodes.values() if node.for_each}
    unparsed = {issue.at for issue in reading.issues if issue.code == "bad_expression"}
    for at, text in texts(reading.document.value):
        if "{" not in text or at[0] in _PROSE or at[-1] in ("description", "title") or at in unparsed:
            continue
        for start, found in _templates(text):
            name, member, is_double = found["name"], found["member"], found["opening"] == "{{"
            shown = clip(found[0], 80)
            if is_double and member in members.get(name, ()) and found[0].endswith("}}"):
                message = (
                    f"`{shown}` is plain text here: write `${shown}`. For the text itself, start it `${{{{ '{{{{' }}}}`"
                )
                reading.report("plain_braces", message, at, offset=start, edit=Edit(start, start, "$"))
            elif (member and name in (*members, "secrets")) or (is_double and _is_ours(name, items, workflow)):
                message = f"`{shown}` is plain text here. An expression is written `${{{{ … }}}}`"
                hint = ", over `inputs` and `steps`" if name.startswith("$") else ""
                reading.report("plain_braces", message + hint, at, offset=start, warning=True)


def _is_ours(name: str, items: set[str], workflow: Workflow) -> bool:
    return name in items or name in workflow.inputs or name in ("$json", "$node", "$input", "$env")


def _templates(text: str) -> list[tuple[int, re.Match[str]]]:
    """Those outside any expression, each with its position."""
    try:
        pieces = [piece for piece in split(text) if not piece.is_expression]
    except FlowError:
        return []
    return [(piece.start + found.start(), found) for piece in pieces for found in _TEMPLATE.finditer(piece.text)]
