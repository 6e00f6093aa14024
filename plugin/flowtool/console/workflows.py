"""The list of workflows, one workflow, and starting it."""

import asyncio
from contextlib import suppress

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from flowtool.console.links import link
from flowtool.console.schedules import schedules_of
from flowtool.console.site import Routes, Site, reply
from flowtool.language.text.issues import Invalid
from flowtool.service.graph import graph_of
from flowtool.service.runs.starting import Options

_VERSIONS_SHOWN = 50


class _Start(msgspec.Struct):
    fields: dict[str, str] = {}


async def _list(site: Site, request: Request) -> Response:
    listed = await asyncio.to_thread(site.service.listing.workflows)
    words = request.query_params.get("q", "")
    found = [
        each
        for each in listed
        if all(word in f"{each.name} {each.description}".lower() for word in words.lower().split())
    ]
    return site.page(
        "workflows.html",
        workflows=sorted(found, key=lambda each: each.name),
        words=words,
        latest=site.stories.latest_by_workflow(),
        deleted=site.editor.deleted(),
    )


async def _workflow(site: Site, request: Request) -> Response:
    name = request.path_params["name"]
    versions = site.editor.versions(name)[:_VERSIONS_SHOWN]
    shown: dict[str, object] = {"name": name, "versions": versions}
    try:
        shown["file"] = file = site.editor.file(name) if versions else site.editor.existing(name)
        if file.text is not None:
            shown["workflow"] = workflow = await site.service.workflow(name)
            shown["graph"] = graph_of(workflow, site.service.environment.secrets.redact)
            shown["fields"] = site.fields(workflow.inputs.json_schema()).shown()
    except Invalid as invalid:
        shown["issues"] = invalid.issues
    with suppress(Invalid):  # a broken config, which the issues tell of
        shown |= await schedules_of(site, name)
    return site.page("workflow.html", runs=site.stories.newest(name), **shown)


async def _version(site: Site, request: Request) -> Response:
    name, version = request.path_params["name"], request.path_params["version"]
    text, file = site.editor.old_text(name, version), site.editor.file(name)
    changes = site.editor.changes(text, file.text or "")
    return site.page("version.html", file=file, version=version, text=text, changes=changes)


async def _start(site: Site, request: Request) -> Response:
    sent = await site.body(request, _Start)
    workflow = await site.service.startable(request.path_params["name"])
    inputs = site.fields(workflow.inputs.json_schema()).read(sent.fields)
    [run_id] = await site.runs.start(workflow, [inputs], Options())
    return reply(go=link("runs", run_id))


ROUTES: Routes = {
    "GET /workflows": _list,
    "GET /workflows/{name}": _workflow,
    "GET /workflows/{name}/versions/{version}": _version,
    "POST /workflows/{name}/start": _start,
}
