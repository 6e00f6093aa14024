"""The inbox, and answering a wait."""

import asyncio
import re
from hashlib import sha256
from typing import NamedTuple

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from flowtool.console.fields import Field
from flowtool.console.links import pager
from flowtool.console.site import Routes, Site, reply
from flowtool.errors import FlowError
from flowtool.runtime.storage.runs import RunRow
from flowtool.runtime.storage.waits import WaitRow
from flowtool.service.replies import Reply
from flowtool.service.runs.answers import Answerer

_PERSON = Answerer("a person, in the console", True)
_WAITS_PER_PAGE = 20
_INLINE_BYTES = 100_000
_CHARACTERS_PER_PAGE = 500_000
_DECISIONS = {
    "approval": "approved",
    "consent": "approved",
    "review": "action",
    "interrupted": "action",
}
"""The field of an answer that becomes the form's buttons."""
_DIFF_HEAD = "--- old\n+++ new\n"
_CONSENT = re.compile(
    r"(?P<Request>.*?)(?:(?:\A|\n\n)Changes:\n(?P<Changes>.*?))?(?:\A|\n\n)Plan:\n(?P<Plan>.*?)"
    r"\n\nDefinition:\n(?P<Definition>.*)",
    re.DOTALL,
)


class Card(NamedTuple):
    id: str
    run: RunRow
    wait: WaitRow
    fields: list[Field]
    decision: Field | None
    sections: dict[str, str] | None
    """The details under their headings. None where they are too large to stand among other waits."""
    problem: Reply | None
    """Why they can't be read."""


class _Answer(msgspec.Struct):
    key: str
    fields: dict[str, str] = {}


def card(site: Site, run: RunRow, wait: WaitRow, details: str | None = None) -> Card:
    asked, problem = wait.asked, None
    if details is None and (asked.details is None or asked.details.size <= _INLINE_BYTES):
        try:
            details = site.runs.answers.details(run.id, wait)
        except FlowError as error:  # the other waits can still be answered
            problem = site.service.refusal(error)
    fields = site.fields(asked.schema).shown()
    decision = next((each for each in fields if each.name == _DECISIONS.get(asked.kind) and each.options), None)
    return Card(
        "wait-" + sha256(f"{run.id}/{wait.key}".encode()).hexdigest()[:12],
        run,
        wait,
        [each for each in fields if each is not decision],
        decision,
        None if details is None else _sections(asked.kind, details),
        problem,
    )


def _sections(kind: str, details: str) -> dict[str, str]:
    parts = _CONSENT.fullmatch(details) if kind == "consent" else None
    return {
        name: text.removeprefix(_DIFF_HEAD if name == "Changes" else "")
        for name, text in (parts.groupdict() if parts else {"Details": details}).items()
        if text
    }


async def _inbox(site: Site, request: Request) -> Response:
    page = pager(request, "offset", _WAITS_PER_PAGE, site.inbox.count())
    cards = [card(site, *each) for each in site.inbox.page(page.first, _WAITS_PER_PAGE)]
    return site.page("inbox.html", cards=cards, page=page, runs=site.stories.newest())


async def _wait(site: Site, request: Request) -> Response:
    run, wait = site.inbox.get(request.path_params["run"], request.query_params.get("key", ""))
    details = await asyncio.to_thread(site.runs.answers.details, run.id, wait)
    page = pager(request, "offset", _CHARACTERS_PER_PAGE, len(details))
    shown = card(site, run, wait, details[page.first : page.last])
    return site.page("wait.html", card=shown, page=page, is_open=site.runs.answers.is_open(run.id, wait))


async def _answer(site: Site, request: Request) -> Response:
    sent = await site.body(request, _Answer)
    run, wait = site.inbox.get(request.path_params["run"], sent.key)
    answer = site.fields(wait.asked.schema).answer(sent.fields)
    await site.runs.answers.give(run.id, wait.id, answer, _PERSON, key=wait.key)
    return reply(said=f"Your answer to {wait.id} has been recorded.")


ROUTES: Routes = {"GET /": _inbox, "GET /runs/{run}/wait": _wait, "POST /runs/{run}/answer": _answer}
