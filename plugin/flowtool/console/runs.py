"""The list of runs, one run, and cancelling or retrying it."""

from starlette.requests import Request
from starlette.responses import Response

from flowtool.console.inbox import card
from flowtool.console.links import pager
from flowtool.console.panel import Panel
from flowtool.console.site import Routes, Site, reply
from flowtool.console.timeline import timeline
from flowtool.service.browsing.story import Story
from flowtool.service.replies import Reply

_RUNS_PER_PAGE = 50
_WAITS_SHOWN = 3
_ON_A_NODE = ("id", "status", "seconds", "attempts", "items", "items_ended")


async def _list(site: Site, request: Request) -> Response:
    workflow, status = (request.query_params.get(name) or None for name in ("workflow", "status"))
    counts = site.stories.counts(workflow)
    page = pager(request, "offset", _RUNS_PER_PAGE, counts.get(status, 0) if status else sum(counts.values()))
    return site.page(
        "runs.html",
        runs=site.stories.newest(workflow, status, page.first, _RUNS_PER_PAGE),
        page=page,
        counts=counts,
        names=sorted({*site.stories.latest_by_workflow(), *filter(None, [workflow])}),
        workflow=workflow,
        status=status,
    )


async def _run(site: Site, request: Request) -> Response:
    story = await site.stories.of(request.path_params["run"])
    run, (rows, page) = story.run, timeline(request, story)
    waits = site.runs.answers.open_waits(run.id, _WAITS_SHOWN + 1) if run.ended is None else []
    return site.page(
        "run.html",
        story=story,
        hindrance=site.runs.hindrance(run.id),
        on_temporal=site.service.environment.config.engine is not None,
        has_file=run.workflow in site.service.library.files(),
        cards=[card(site, run, wait) for wait in waits[:_WAITS_SHOWN]],
        has_more_waits=len(waits) > _WAITS_SHOWN,
        steps=_states_in_graph(story),
        rows=rows,
        page=page,
        panel=await Panel(site, request, story).shown(),
    )


def _states_in_graph(story: Story) -> dict[str, Reply]:
    return {
        step: {key: value for key, value in story.describe(receipt).items() if key in _ON_A_NODE} | {"times": times}
        for step, (receipt, times) in story.by_step().items()
    }


async def _cancel(site: Site, request: Request) -> Response:
    await site.runs.cancel(request.path_params["run"])
    return reply(said="The run has been told to stop.")


async def _retry(site: Site, request: Request) -> Response:
    await site.runs.retry(request.path_params["run"])
    return reply(said="The run goes on from where it stopped.")


ROUTES: Routes = {
    "GET /runs": _list,
    "GET /runs/{run}": _run,
    "POST /runs/{run}/cancel": _cancel,
    "POST /runs/{run}/retry": _retry,
}
