"""Workflows that a model writes: checked, described, and kept as a draft or saved."""

import asyncio
import time
from difflib import unified_diff

from flowtool.errors import FlowError
from flowtool.language.model import Call, Workflow
from flowtool.language.text.issues import Invalid, Issue
from flowtool.language.text.source import Source, in_order, tool_name
from flowtool.runtime.powers.consent import missing_powers
from flowtool.runtime.powers.permit import Permit, needed_powers
from flowtool.runtime.records import Blob, Mandate
from flowtool.service.authoring import saving, tidy
from flowtool.service.authoring.checking import check_with_tools, require_ready
from flowtool.service.authoring.estimates import estimate
from flowtool.service.authoring.plan import plan
from flowtool.service.library import name_problem
from flowtool.service.replies import Reply, fitting, issues_reply, room_beside
from flowtool.service.runs.starting import Options
from flowtool.service.service import Service
from flowtool.values import Json, cut, encode, is_shallow

_WARNINGS = 5


async def compose(
    service: Service, definition: Json, name: str | None = None, base: str | None = None, dry_run: bool = False
) -> Reply:
    text = await asyncio.to_thread(_text_of, service, definition)
    if name is None:
        if base is not None:
            raise FlowError("bad_arguments", "`base` is the version that a save replaces, so it needs `name`")
        workflow, warnings = await _checked(service, text, "")
        draft_id = "d" + saving.version_of(text)
        if not dry_run:
            service.runs.store.shelf.keep_draft(draft_id, text, time.time())
        return _described(service, workflow, warnings, {} if dry_run else {"draft": draft_id})
    name = tool_name(name.removesuffix(".yaml"))
    if problem := name_problem(name):
        raise FlowError("bad_name", problem)
    await _checked(service, text, name)  # first as it was sent, so that the lines are the author's
    workflow, warnings = await _checked(service, await asyncio.to_thread(tidy.for_saving, text), name)
    current = saving.current_text(service, name)
    if current != workflow.source.text:
        saving.require_base(name, current, base)
    if dry_run:
        return _described(service, workflow, warnings, {}, "save")
    if current == workflow.source.text:
        return saving.saved(service, name, workflow.source.text)
    [run] = await service.runs.start(workflow, [{}], Options(_to_save(service, workflow, current, base)))
    reply = await service.runs.wait(run, service.environment.config.limits.call_seconds)
    if reply["status"] != "succeeded":
        return reply
    return _described(service, workflow, warnings, reply["result"]) | {"next": f"It is now the tool {name}."}


async def draft(service: Service, draft_id: str) -> tuple[Workflow, Mandate]:
    """Checked again, as the workflows and servers that it names may have changed."""
    text = service.runs.store.shelf.draft(draft_id)
    if text is None:
        raise FlowError("unknown_draft", f"there is no draft `{cut(draft_id, 40)}`: compose it again")
    workflow, _ = await _checked(service, text, "")
    request = "Run this workflow, which the assistant wrote?"
    return workflow, Mandate(list(needed_powers(workflow, service.places)), request, Blob(_details(workflow)))


def _text_of(service: Service, definition: Json) -> str:
    limits = service.environment.refresh().limits
    if len(encode(definition)) > limits.file_bytes:
        raise Invalid([Issue("too_large", f"it is larger than {limits.file_bytes:,} bytes (limits.file_bytes)")])
    if not is_shallow(definition, limits.depth):
        raise Invalid([Issue("too_deep", f"nested more than {limits.depth} levels deep (limits.depth)")])
    return tidy.normalized(definition) if isinstance(definition, str) else tidy.as_yaml(definition)


async def _checked(service: Service, text: str, name: str) -> tuple[Workflow, list[Issue]]:
    service.environment.refresh()
    source = Source(name, "", str(service.places.project / "workflows"), text)
    try:
        workflow = await asyncio.to_thread(service.library.build, source)
    except Invalid as invalid:  # its tools' arguments too, so that one reply says it all
        raise Invalid(in_order(await check_with_tools(service, source) or list(invalid.issues))) from None
    return workflow, await require_ready(service, workflow, more=_out_of_bounds(service, workflow))


def _out_of_bounds(service: Service, workflow: Workflow) -> list[Issue]:
    """What no consent could allow."""
    permit = Permit(service.environment, [])
    issues = [
        Issue("denied", denial, node.at, node.line)
        for power, node in needed_powers(workflow, service.places).items()
        if (denial := permit.denial(power))
    ]
    for node in (each for owner in workflow.nodes.values() for each in owner.with_unwritten()):
        if isinstance(node.body, Call) and not node.body.workflow.expose:
            problem = f"`{node.body.workflow.name}` has `expose: false`, so a composed workflow can't call it"
            issues.append(Issue("not_exposed", problem, (*node.at, "workflow"), node.line))
    return issues


def _described(service: Service, workflow: Workflow, warnings: list[Issue], reply: Reply, *more: str) -> Reply:
    powers = [*needed_powers(workflow, service.places), *more]
    missing = missing_powers(powers, service.runs.store.grants.for_definition(workflow.digest), service.environment)
    reply = reply | {"plan": [], "powers": fitting((cut(power, 300) for power in powers), 2500)}
    if guess := estimate(workflow, service.environment):
        reply["estimate"] = guess.as_json()
    reply |= issues_reply(warnings[:_WARNINGS], room=3000)
    if missing and "saved" not in reply:
        reply["needs_consent"] = True
    if "draft" in reply:
        reply["next"] = "Run it with workflow_start(draft)." + (" The person is asked first." if missing else "")
    lines = plan(workflow)
    reply["plan"] = fitting((cut(line, 200) for line in lines), room_beside(reply))
    if len(lines) > len(reply["plan"]):
        reply["plan"].append(f"… and {len(lines) - len(reply['plan'])} more")
    masked: Reply = service.environment.secrets.masker().value(reply)
    return masked


def _to_save(service: Service, workflow: Workflow, current: str | None, base: str | None) -> Mandate:
    """Once saved it is trusted, so a save needs every power that the workflow has."""
    file = service.places.show(saving.destination(service, workflow.name))
    request = f"{'Save' if current is None else 'Replace'} {file} with this workflow, which the assistant wrote?"
    details = _details(workflow)
    if current is not None:
        changes = unified_diff(current.splitlines(), workflow.source.text.splitlines(), "old", "new", lineterm="")
        details = "\n".join(["Changes:", *changes, "", details])
    powers = ["save", *needed_powers(workflow, service.places)]
    request += " It can then be run without asking."
    # A trusted file follows redirects and pages to any host, which is more than a grant of one host gave.
    always_asks = current is not None or any(power.startswith("http:") for power in powers)
    return Mandate(powers, request, Blob(details), "save", base, always_asks)


def _details(workflow: Workflow) -> str:
    return "\n".join(["Plan:", *plan(workflow), "", "Definition:", workflow.source.text.strip("\n")])
