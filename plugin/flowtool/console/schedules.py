"""Schedules and goals."""

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from flowtool.console.fields import Fields
from flowtool.console.links import later, link, number
from flowtool.console.site import Routes, Site, reply
from flowtool.errors import FlowError
from flowtool.language.model import Workflow
from flowtool.service.replies import Reply
from flowtool.service.runs.forms import from_text
from flowtool.service.schedules import act
from flowtool.values import clip

_DONE = {"pause": "paused", "resume": "resumed", "close": "closed"}


class _Set(msgspec.Struct):
    id: str = ""
    cron: str = ""
    timezone: str = ""
    check: str = ""
    judge: str = ""
    max_runs: str = ""
    fields: dict[str, str] = {}


async def schedules_of(site: Site, workflow: str | None, offset: int = 0) -> Reply:
    return await act(site.service, "list", by_person=True, workflow=workflow, offset=offset)


async def _list(site: Site, request: Request) -> Response:
    page = await schedules_of(site, None, number(request, "offset"))
    return site.page("schedules.html", schedules=page["schedules"], later=later(request, page))


async def _schedule(site: Site, request: Request) -> Response:
    found = await act(
        site.service, "get", by_person=True, id=request.path_params["id"], offset=number(request, "offset")
    )
    return site.page("schedule.html", schedule=found, later=later(request, found))


async def _change(site: Site, request: Request) -> Response:
    action = request.path_params["action"]
    if action not in _DONE:
        raise FlowError("not_found", f"`{clip(action, 40)}` can't be done to a schedule")
    changed = await act(site.service, action, by_person=True, id=request.path_params["id"])
    return reply(said=f"The schedule {changed['id']} is {_DONE[action]}.")


def _inputs(site: Site, workflow: Workflow) -> Fields:
    """Those in the file's own `schedule` stand as defaults."""
    schema, own = workflow.inputs.json_schema(), (workflow.schedule or {}).get("inputs") or {}
    properties = {
        name: each | {"default": own[name]} if name in own else each for name, each in schema["properties"].items()
    }
    required = [name for name in schema.get("required", ()) if name not in own]
    return site.fields(schema | {"properties": properties, "required": required})


async def _form(site: Site, request: Request) -> Response:
    workflow = await site.service.workflow(request.path_params["name"])
    fields = _inputs(site, workflow).shown()
    return site.page("schedule_form.html", name=workflow.name, own=workflow.schedule or {}, fields=fields)


async def _set(site: Site, request: Request) -> Response:
    sent, workflow = await site.body(request, _Set), await site.service.workflow(request.path_params["name"])
    typed = {"check": sent.check.strip(), "judge": sent.judge.strip(), "max_runs": from_text(sent.max_runs.strip())}
    goal = {key: value for key, value in typed.items() if value != ""}
    made = await act(
        site.service,
        "set",
        by_person=True,
        workflow=workflow.name,
        id=sent.id.strip() or None,
        cron=sent.cron.strip() or None,
        timezone=sent.timezone.strip() or None,
        inputs=_inputs(site, workflow).read(sent.fields) or None,
        goal=goal or None,
    )
    return reply(go=link("schedules", made["id"]), said=f"The schedule {made['id']} is set.")


ROUTES: Routes = {
    "GET /schedules": _list,
    "GET /schedules/{id}": _schedule,
    "POST /schedules/{id}/{action}": _change,
    "GET /workflows/{name}/schedule": _form,
    "POST /workflows/{name}/schedule": _set,
}
