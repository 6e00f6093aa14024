"""Steps that no file spells out: a step's judge, and the calls that an agent makes."""

from dataclasses import replace
from functools import cache

from flowtool.errors import FlowError
from flowtool.language.model import Action, Body, Call, Node, Tunable, Workflow
from flowtool.language.registry import judge_type, step_type
from flowtool.language.settings.limits import Limits
from flowtool.language.syntax import Settings
from flowtool.language.template import Template, TemplateCompiler
from flowtool.language.text.source import Reading
from flowtool.step import Step
from flowtool.values import Json

GIVEN = "given"
"""The variable that holds what such a step is given: a call's keys, or the output to judge."""
_GIVEN = f"${{{{ {GIVEN} }}}}"


def judge_node(owner: Node, claims: list[Json], subject: Json = _GIVEN, model: Json = None) -> Node:
    keys = {"claims": claims, "subject": subject} | ({"model": model} if model else {})
    return _inner(owner, "judge", Action(judge_type(), _template(keys, owner.line)), keys)


def call_node(owner: Node, callee: Workflow | str) -> Node:
    given = _template(_GIVEN, owner.line)
    if isinstance(callee, Workflow):
        return _inner(owner, "workflow", Call(callee, given), {"workflow": callee.name})
    if not issubclass(kind := step_type(callee), Step):
        raise FlowError("unknown_type", f"a step can't call on `{callee}`, which is the engine's own")
    return _inner(owner, callee, Action(kind, given, is_delegated=True), {"type": callee})


def _inner(owner: Node, type_name: str, body: Body, written: dict[str, Json]) -> Node:
    """It has its owner's place in the file, and none of its keys."""
    return Node(
        id=type_name,
        type=type_name,
        at=owner.at,
        line=owner.line,
        written=written,
        body=body,
        needs=owner.needs,
        item_name=owner.item_name,
        pace=owner.pace,
        settings=Tunable(Settings, Settings(), _template({}, owner.line)),
        continues=owner.continues,
        recovers=owner.recovers,
    )


def _template(written: Json, line: int) -> Template:
    reading = _blank().anew()  # any mistake in the text is reported where the file has it
    reading.document = replace(reading.document, places={(): (line, 1)})
    return TemplateCompiler(reading).template(written, ())


@cache
def _blank() -> Reading:
    return Reading("", "", Limits())
