"""The panel beside a run's timeline: the chosen step, or the run as a whole."""

from collections import Counter
from collections.abc import Awaitable, Callable

from starlette.requests import Request

from flowtool.console.links import WHOLE_RUN, here, later, number, pager
from flowtool.console.site import Site
from flowtool.errors import FlowError
from flowtool.service.browsing.excerpts import PAGE_BYTES, Stored
from flowtool.service.browsing.story import Story
from flowtool.service.replies import Reply
from flowtool.values import encode

_PARTS_PER_PAGE = 25
_TURNS_PER_PAGE = 50


class Panel:
    def __init__(self, site: Site, request: Request, story: Story) -> None:
        self._site, self._request, self._story = site, request, story
        path = request.query_params.get("step")
        self._receipt = receipt = story.find(path) if path else story.focus()
        self._step = story.describe(receipt) if receipt else {}
        self._parts = story.inside(receipt) if receipt else []

    async def shown(self) -> Reply:
        tabs, receipt = self._tabs(), self._receipt
        first = "steps" if self._parts and "bytes" not in self._step else next(iter(tabs))
        tab = asked if (asked := self._request.query_params.get("tab", "")) in tabs else first
        try:
            content = await tabs[tab]()
        except FlowError as error:
            content = self._site.service.refusal(error)
        failure = receipt and receipt.outcome and receipt.outcome.error
        path = receipt.path if receipt else WHOLE_RUN
        return {"path": path, "step": self._step, "failure": failure, "tabs": list(tabs), "tab": tab, **content}

    def _tabs(self) -> dict[str, Callable[[], Awaitable[Reply]]]:
        return {
            **({"output": self._output} if self._receipt else {"result": self._output, "inputs": self._inputs}),
            **({"steps": self._steps} if self._parts else {}),
            "query": self._query,
            **({"transcript": self._transcript} if "transcript" in self._step else {}),
            "definition": self._definition,
        }

    async def _output(self) -> Reply:
        if stored := await self._story.output(self._receipt):
            return self._page_of(stored) | {"fields": stored.fields()}
        return {"live": self._story.live_output(self._receipt)} if self._receipt else {}

    async def _inputs(self) -> Reply:
        stored = await self._story.inputs()
        return self._page_of(stored) if stored else {}

    def _page_of(self, stored: Stored) -> Reply:
        page = pager(self._request, "offset", PAGE_BYTES, stored.size)
        return {"text": stored.page(page.first), "size": stored.size, "page": page}

    async def _steps(self) -> Reply:
        only, status = self._request.query_params.get("only"), self._story.status
        parts = [each for each in self._parts if status(each) == only] if only else self._parts
        page = pager(self._request, "offset", _PARTS_PER_PAGE, len(parts))
        shown = list(map(self._story.describe, parts[page.first : page.last]))
        return {"parts": shown, "counts": dict(Counter(map(status, self._parts))), "only": only, "page": page}

    async def _query(self) -> Reply:
        request = self._request
        source, offset = request.query_params.get("expr", "").strip(), number(request, "offset")
        if not source:
            return {"expr": await self._first_query()}
        try:
            found = await self._site.runs.reader.page(self._story.run.id, source, offset)
        except FlowError as error:
            return {"expr": source, "mistake": self._site.service.refusal(error)}
        links = {"start": here(request, offset=0), "later": later(request, found)}
        return {"expr": source, "found": found, "offset": offset, **links}

    async def _first_query(self) -> str:
        if self._receipt is None:
            return "result" if self._story.run.status == "succeeded" else "inputs"
        path, stored = self._receipt.path, await self._story.output(self._receipt)
        step = f".{path}" if path.isidentifier() else f"[{encode(path).decode()}]"
        return f"steps{step}.{'data' if stored and stored.is_structured else 'lines'}"

    async def _transcript(self) -> Reply:
        turns = self._story.transcript(self._receipt) if self._receipt else []
        page = pager(self._request, "offset", _TURNS_PER_PAGE, len(turns))
        return {"turns": turns[page.first : page.last], "page": page}

    async def _definition(self) -> Reply:
        return {"source": self._story.definition(self._receipt)}
