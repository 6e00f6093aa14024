"""The list of runs, one run, and what can be done to it."""

import time
from typing import NamedTuple

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from flowtool.console.fields import Fields
from flowtool.console.inbox import card
from flowtool.console.panel import panel
from flowtool.console.site import Pager, Routes, Site, link, pager, reply
from flowtool.engine.interpreter import INPUTS
from flowtool.engine.run import Receipt
from flowtool.errors import FlowError
from flowtool.language.model import Workflow
from flowtool.runtime.effort import work
from flowtool.runtime.local.overview import Overview
from flowtool.runtime.summary import usage_json
from flowtool.service import composing
from flowtool.service.graph import graph_of
from flowtool.service.replies import Reply
from flowtool.service.reports import run_reply
from flowtool.service.starting import Composed, Options
from flowtool.service.story import Story
from flowtool.values import Json, encode

STATUSES = ("running", "waiting", "succeeded", "failed", "cancelled")

_RUNS_PER_PAGE = 50
_ROWS_PER_PAGE = 100
_WAITS_SHOWN = 3
_ALL_ROWS_UP_TO = 40


class Row(NamedTuple):
    """A step on the timeline. `left` and `width` are percentages of the run's time."""

    receipt: Reply
    depth: int
    seconds: float
    left: float
    width: float


class _Again(msgspec.Struct):
    fields: dict[str, str] = {}
    reuse: str = ""


async def _list(site: Site, request: Request) -> Response:
    workflow, status = (request.query_params.get(name) or None for name in ("workflow", "status"))
    overview = Overview(site.runs.store.database)
    counts = overview.status_counts(workflow)
    page = pager(request, "offset", _RUNS_PER_PAGE, counts.get(status, 0) if status else sum(counts.values()))
    return site.page(
        "runs.html",
        runs=site.runs.store.runs.newest(workflow, status, page.first, _RUNS_PER_PAGE),
        page=page,
        counts={each: counts.get(each, 0) for each in STATUSES},
        names=sorted({*overview.latest_runs(), *filter(None, [workflow])}),
        workflow=workflow,
        status=status,
    )


async def _run(site: Site, request: Request) -> Response:
    story = await site.stories.of(request.path_params["run"])
    run, answered = story.run, run_reply(site.runs.runner, story.run)
    rows, page = _timeline(request, story)
    chosen = await panel(site, request, story)
    waits = site.runs.answers.open_waits(run.id, _WAITS_SHOWN + 1) if run.ended is None else []
    return site.page(
        "run.html",
        run=run,
        reply=answered,
        story=story,
        bytes_returned=len(encode(answered)),
        hindrance=site.runs.runner.hindrance(run),
        on_temporal=site.runs.runner.engine is not None,
        is_errand=story.is_errand,
        is_draft=story.is_composed,
        usage=usage_json(usage) if (usage := story.replay.interpreter.run.usage).turns else None,
        has_file=run.workflow in site.service.library.files(),
        cards=[card(site, run, wait) for wait in waits[:_WAITS_SHOWN]],
        has_more_waits=len(waits) > _WAITS_SHOWN,
        graph=graph_of(story.replay.workflow, story.replay.artifacts.masker.text),
        steps={step: story.describe(receipt) | {"times": times} for step, (receipt, times) in story.by_step().items()},
        rows=rows,
        page=page,
        panel=chosen,
    )


def _timeline(request: Request, story: Story) -> tuple[list[Row], Pager]:
    receipts = story.nested() if len(story.receipts) <= _ALL_ROWS_UP_TO else story.outermost()
    page = pager(request, "rows", _ROWS_PER_PAGE, len(receipts))
    now = story.run.ended or time.time()
    start = receipts[0].started if receipts else now  # after a retry, that of the latest try
    span = max(now - start, 1e-6)

    def row(receipt: Receipt) -> Row:
        seconds = max(0, (receipt.ended or now) - receipt.started)
        depth = receipt.path.count("/") + receipt.is_item + ("/" not in receipt.path and len(receipt.node.at) > 2)
        left = min(100 * (receipt.started - start) / span, 99)
        return Row(story.describe(receipt), min(depth, 3), seconds, left, max(100 * seconds / span, 1))

    return list(map(row, receipts[page.first : page.last])), page


async def _cancel(site: Site, request: Request) -> Response:
    await site.runs.cancel(request.path_params["run"])
    return reply(said="The run has been told to stop.")


async def _retry(site: Site, request: Request) -> Response:
    await site.runs.retry(request.path_params["run"])
    return reply(said="The run goes on from where it stopped.")


async def _again_form(site: Site, request: Request) -> Response:
    story = await site.stories.of(request.path_params["run"])
    workflow = story.replay.workflow if story.is_composed else await site.service.workflow(story.run.workflow)
    fields = Fields(workflow.inputs.json_schema()).shown(await _inputs(story, masked=True))
    return site.page("again.html", run=story.run, fields=fields, has_changed=workflow.digest != story.run.definition)


async def _again(site: Site, request: Request) -> Response:
    sent = await site.body(request, _Again)
    story = await site.stories.of(request.path_params["run"])
    workflow, composed = await _as_it_is_now(site, story)
    fields, exact = Fields(workflow.inputs.json_schema()), await _inputs(story, masked=False)
    inputs = fields.read(sent.fields)
    for field in fields.shown(await _inputs(story, masked=True)):
        # The form showed a masked copy, with a browser's line ends. Left alone, it stands for the exact value.
        if field.name in exact and sent.fields.get(field.name) == field.value.replace("\r\n", "\n"):
            inputs[field.name] = exact[field.name]
    [run_id] = await site.runs.start(workflow, [inputs], Options(composed, reuse=story.run.id if sent.reuse else None))
    return reply(go=link("runs", run_id))


async def _as_it_is_now(site: Site, story: Story) -> tuple[Workflow, Composed | None]:
    """What a model composed stays composed, with no more powers than it is granted."""
    if not story.is_composed:
        return await site.service.startable(story.run.workflow), None
    if story.is_errand:
        raise FlowError("cannot_reuse", f"run {story.run.id} only asked for consent, so it has no steps to run again")
    drafted = await composing.compose(site.service, story.replay.workflow.source.text)
    return await composing.draft(site.service, drafted["draft"])


async def _inputs(story: Story, *, masked: bool) -> dict[str, Json]:
    inputs: dict[str, Json] = await work(lambda quick: story.replay.outputs.value(INPUTS, masked, quick))
    return inputs


ROUTES: Routes = {
    "GET /runs": _list,
    "GET /runs/{run}": _run,
    "POST /runs/{run}/cancel": _cancel,
    "POST /runs/{run}/retry": _retry,
    "GET /runs/{run}/again": _again_form,
    "POST /runs/{run}/again": _again,
}
