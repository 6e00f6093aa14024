"""The panel beside a run's timeline: the chosen step, or the run as a whole."""

from collections import Counter
from collections.abc import Awaitable, Callable
from pathlib import Path

from starlette.requests import Request

from flowtool.console.site import Site, here, number, pager
from flowtool.engine.run import Receipt
from flowtool.errors import FlowError
from flowtool.runtime.records import Output
from flowtool.service.excerpts import PAGE_BYTES, excerpt, shown_blob
from flowtool.service.replies import Reply
from flowtool.service.story import Story
from flowtool.service.tidy import as_yaml
from flowtool.values import decode, encode

_PARTS_PER_PAGE = 25
_TURNS_PER_PAGE = 50
_WHOLE_RUN = "-"


async def panel(site: Site, request: Request, story: Story) -> Reply:
    receipt = _chosen(request, story)
    step = receipt and story.describe(receipt)
    tabs: dict[str, Callable[[], Reply | Awaitable[Reply]]] = {}
    parts = story.inside(receipt) if receipt else []
    if parts and receipt and story.output(receipt) is None:
        tabs["steps"] = lambda: _parts(request, story, parts)
    tabs["output" if receipt else "result"] = lambda: _output(request, story, receipt)
    if parts:
        tabs["steps"] = lambda: _parts(request, story, parts)
    if receipt is None:
        tabs["inputs"] = lambda: _stored(request, story, story.inputs)
    tabs["query"] = lambda: _query(site, request, story, receipt)
    if step and (transcript := step.get("transcript")):
        tabs["transcript"] = lambda: _transcript(request, Path(transcript))
    tabs["definition"] = lambda: _definition(story, receipt)
    tab = request.query_params.get("tab", "")
    tab = tab if tab in tabs else next(iter(tabs))
    try:
        content = tabs[tab]()
        content = content if isinstance(content, dict) else await content
    except FlowError as error:
        content = site.service.refusal(error)
    path = receipt.path if receipt else _WHOLE_RUN
    failure = receipt and receipt.outcome and receipt.outcome.error
    return {"path": path, "step": step, "failure": failure, "tabs": list(tabs), "tab": tab, **content}


def _chosen(request: Request, story: Story) -> Receipt | None:
    """Until the person chooses: the step that failed the run, or the latest that is going."""
    if path := request.query_params.get("step"):
        return story.find(path)
    if story.run.ended is not None:
        return story.find(decode(story.run.ending or b"{}").get("error", {}).get("step", ""))
    return next((each for each in reversed(story.outermost()) if each.outcome is None), None)


def _output(request: Request, story: Story, receipt: Receipt | None) -> Reply:
    output = story.output(receipt)
    if output is None:
        return {"live": story.live_output(receipt) if receipt else ""}
    fields = excerpt(story.replay.artifacts, Output(body=output.fields)) if output.fields else None
    return _stored(request, story, output) | {"fields": fields and _fields(fields.text or "")}


def _fields(text: str) -> Reply:
    try:
        return {name: value for name, value in decode(text).items() if value not in ("", None, [], {})}
    except ValueError:  # too large for a page, or masked in place of a number
        return {"fields": text}


def _stored(request: Request, story: Story, output: Output | None) -> Reply:
    if output is None:
        return {}
    page = pager(request, "offset", PAGE_BYTES, shown_blob(output).size)
    return {"text": excerpt(story.replay.artifacts, output, page.first), "page": page}


def _parts(request: Request, story: Story, parts: list[Receipt]) -> Reply:
    only, counts = request.query_params.get("only"), Counter(map(story.status, parts))
    parts = [each for each in parts if story.status(each) == only] if only else parts
    page = pager(request, "offset", _PARTS_PER_PAGE, len(parts))
    shown = list(map(story.describe, parts[page.first : page.last]))
    return {"parts": shown, "counts": dict(counts), "only": only, "page": page}


async def _query(site: Site, request: Request, story: Story, receipt: Receipt | None) -> Reply:
    source, offset = request.query_params.get("expr", "").strip(), number(request, "offset")
    if not source:
        return {"expr": _first_query(story, receipt)}
    try:
        found = await site.runs.reader.page(story.run.id, source, offset)
    except FlowError as error:
        return {"expr": source, "mistake": site.service.refusal(error)}
    later = here(request, offset=found["next_offset"]) if "next_offset" in found else None
    return {"expr": source, "found": found, "offset": offset, "start": here(request, offset=0), "later": later}


def _first_query(story: Story, receipt: Receipt | None) -> str:
    if receipt is None:
        return "result" if story.run.status == "succeeded" else "inputs"
    output = story.output(receipt)
    step = f".{receipt.path}" if receipt.path.isidentifier() else f"[{encode(receipt.path).decode()}]"
    return f"steps{step}.{'data' if output and output.is_structured else 'lines'}"


def _transcript(request: Request, path: Path) -> Reply:
    try:
        turns = decode(path.read_bytes())
    except (OSError, ValueError):
        raise FlowError("output_lost", "the transcript has been deleted or changed") from None
    turns = turns if isinstance(turns, list) else [turns]
    page = pager(request, "offset", _TURNS_PER_PAGE, len(turns))
    return {"turns": turns[page.first : page.last], "page": page}


def _definition(story: Story, receipt: Receipt | None) -> Reply:
    text = as_yaml(receipt.node.written) if receipt else story.replay.workflow.source.text
    return {"source": story.replay.artifacts.masker.text(text)}
