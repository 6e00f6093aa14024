"""Running a run again, with inputs that the person may change."""

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from flowtool.console.links import link
from flowtool.console.site import Routes, Site, reply


class _Again(msgspec.Struct):
    fields: dict[str, str] = {}
    reuse: str = ""


async def _form(site: Site, request: Request) -> Response:
    story = await site.stories.of(request.path_params["run"])
    workflow = await site.stories.workflow_now(story)
    fields = site.fields(workflow.inputs.json_schema(), await story.given()).shown()
    return site.page("again.html", run=story.run, fields=fields, has_changed=workflow.digest != story.run.definition)


async def _start(site: Site, request: Request) -> Response:
    sent, story = await site.body(request, _Again), await site.stories.of(request.path_params["run"])
    workflow = await site.stories.workflow_now(story)
    inputs = site.fields(workflow.inputs.json_schema(), await story.given()).read(sent.fields)
    return reply(go=link("runs", await site.stories.start_again(story, inputs, reuses=bool(sent.reuse))))


ROUTES: Routes = {"GET /runs/{run}/again": _form, "POST /runs/{run}/again": _start}
