"""Stored outputs as files. They are only ever saved, never shown by the browser."""

import re
from collections.abc import Mapping

from starlette.requests import Request
from starlette.responses import FileResponse, Response

from flowtool.console.gate import SIGN_IN
from flowtool.console.links import WHOLE_RUN, link
from flowtool.console.site import Routes, Site, reply
from flowtool.errors import FlowError
from flowtool.values import decode, encode

_BYTES = "application/octet-stream"


async def _file(site: Site, run_id: str, wanted: Mapping[str, str]) -> Response:
    story, path = await site.stories.of(run_id), wanted.get("step", WHOLE_RUN)
    receipt, is_inputs = story.find(path), wanted.get("tab") == "inputs"
    stored = await (story.inputs() if is_inputs else story.output(receipt))
    if stored is None or (receipt is None and path != WHOLE_RUN):
        raise FlowError("not_found", f"run {run_id} has no such output")
    name = re.sub(r"\W+", "-", path, flags=re.ASCII).strip("-")[:80] or ("inputs" if is_inputs else "result")
    headers = {"Content-Disposition": f'attachment; filename="{story.run.id}-{name}.{stored.suffix}"'}
    if isinstance(content := stored.whole(), str):
        return Response(content, headers=headers, media_type=_BYTES)
    return FileResponse(content, headers=headers, media_type=_BYTES)


async def _direct(site: Site, request: Request) -> Response:
    return await _file(site, request.path_params["run"], request.query_params)


async def _ask(site: Site, request: Request) -> Response:
    """A browser's download can carry no header, so it gets a pass for this one file."""
    run_id, wanted = request.path_params["run"], await site.body(request, dict[str, str])
    await _file(site, run_id, wanted)
    return reply(download=link("download", site.keys.new_pass(encode([run_id, wanted]).decode())))


async def _with_pass(site: Site, request: Request) -> Response:
    purpose = site.keys.redeem(request.path_params["code"])
    if purpose is None or purpose == SIGN_IN:
        raise FlowError("unauthorized", "this link has been used or has run out: ask for the download again")
    return await _file(site, *decode(purpose))


ROUTES: Routes = {
    "GET /runs/{run}/download": _direct,
    "POST /runs/{run}/download": _ask,
    "GET /download/{code}": _with_pass,
}
