"""The editor: checking as one types, repairs, saving, deleting, and new workflows."""

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from flowtool.console.links import link
from flowtool.console.site import Routes, Site, reply
from flowtool.errors import FlowError
from flowtool.language.text.source import tool_name
from flowtool.language.text.yaml import load_yaml
from flowtool.service.setup import examples
from flowtool.values import listing

_STARTER = """\
description: Say what this does. A model reads it to decide when to call the workflow.

inputs:
  name: {type: string, default: world}

steps:
  - id: greet
    type: script
    run: [echo, "Hello, ${{ inputs.name }}"]

result:
  greeting: ${{ steps.greet.text }}
"""


class _Text(msgspec.Struct):
    text: str
    base: str | None = None
    repair: str = "[]"
    """A JSON Patch, as text, since a browser would round its large numbers."""


class _Delete(msgspec.Struct):
    base: str


async def _edit(site: Site, request: Request) -> Response:
    name, version = request.path_params["name"], request.query_params.get("version")
    file = site.editor.file(name) if version else site.editor.existing(name)
    text = site.editor.old_text(name, version) if version else file.text or ""
    # A page shows no secret, and saving the masked text would destroy it.
    is_locked = site.service.environment.secrets.redact(text) != text
    return site.page("editor.html", file=file, text=text, restored=version, is_locked=is_locked)


async def _new(site: Site, request: Request) -> Response:
    described = {
        name: load_yaml((examples.folder() / f"{name}.yaml").read_text()).value.get("description", "")
        for name in examples.names()
    }
    return site.page("new.html", examples=described, taken=site.service.library.files())


async def _blank(site: Site, request: Request) -> Response:
    return site.page("editor.html", file=None, text=_STARTER)


async def _from_example(site: Site, request: Request) -> Response:
    name = request.path_params["name"]
    said = f"{name} is now in this project."
    if name not in site.service.library.files():
        examples.copy_example(site.service.places.project, name)
        if servers := examples.add_its_servers(site.service, name):
            said += f" flowtool.yaml has gained its servers: {listing(servers)}."
    return reply(go=link("workflows", name, "edit"), said=said)


async def _check(site: Site, request: Request) -> Response:
    sent = await site.body(request, _Text)
    issues, graph = await site.editor.check(tool_name(request.path_params["name"]), sent.text)
    return reply(issues=issues, graph=graph)


async def _repair(site: Site, request: Request) -> Response:
    sent = await site.body(request, _Text)
    return reply(text=await site.editor.repair(sent.text, sent.repair))


async def _save(site: Site, request: Request) -> Response:
    sent, name = await site.body(request, _Text), request.path_params["name"]
    try:
        saved = site.editor.save(name, sent.text, sent.base)
    except FlowError as error:
        if error.code != "conflict" or sent.base is None:
            raise
        theirs = site.editor.file(name)
        disk = {"version": theirs.version, "changes": site.editor.changes(theirs.text or "", sent.text)}
        return reply(409, disk=disk, **site.service.refusal(error))
    return reply(version=saved.version, said=f"Saved {saved.shown}.")


async def _delete(site: Site, request: Request) -> Response:
    name = request.path_params["name"]
    site.editor.delete(name, (await site.body(request, _Delete)).base)
    return reply(go=link("workflows"), said=f"Deleted {name}. Its text is kept among its versions.")


ROUTES: Routes = {
    "GET /new": _new,
    "GET /new/blank": _blank,
    "POST /new/{name}": _from_example,
    "GET /workflows/{name}/edit": _edit,
    "POST /workflows/{name}/check": _check,
    "POST /workflows/{name}/repair": _repair,
    "POST /workflows/{name}/save": _save,
    "POST /workflows/{name}/delete": _delete,
}
