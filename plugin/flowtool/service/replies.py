"""Replies are JSON objects of at most 10 KB, the same for every face."""

import logging
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import TypeAlias

from flowtool.errors import FlowError
from flowtool.language.text.issues import Invalid, Issue
from flowtool.values import REPLY_BYTES, Json, cut, encode, is_shallow

Reply: TypeAlias = dict[str, Json]

log = logging.getLogger("flowtool")

RUN_STATUSES = ["running", "waiting", "succeeded", "failed", "cancelled"]

_ENVELOPE_BYTES = 500


def refusal(error: Exception) -> Reply:
    if isinstance(error, Invalid):
        return issues_reply(error.issues)
    if not isinstance(error, FlowError):
        log.debug("unexpected error", exc_info=error)
        error = FlowError("internal_error", f"{type(error).__name__}: {error}")
    return {"error": {"code": error.code, "message": cut(error.message.encode(errors="replace").decode(), 4000)}}


def issues_reply(issues: Sequence[Issue], room: int = REPLY_BYTES) -> Reply:
    reply: Reply = {}
    for key, are_warnings in (("issues", False), ("warnings", True)):
        wanted = [_issue_json(issue) for issue in issues if issue.warning == are_warnings]
        if shown := fitting(wanted, min(room, room_beside(reply))):
            reply[key] = shown
        if len(wanted) > len(shown):
            reply[f"more_{key}"] = len(wanted) - len(shown)
    return reply


def _issue_json(issue: Issue) -> Json:
    shown = issue.as_json() | {"message": cut(issue.message, 1000)}
    if len(encode(shown)) > REPLY_BYTES // 2:
        shown = {key: cut(value, 500) if key == "path" else value for key, value in shown.items() if key != "repair"}
    return shown


def is_failure(reply: Reply) -> bool:
    return "error" in reply or "issues" in reply


def room_beside(reply: Reply) -> int:
    return REPLY_BYTES - _ENVELOPE_BYTES - len(encode(reply))


def fitting(items: Iterable[Json], room: int) -> list[Json]:
    """The first items that fit in so many bytes."""
    taken = []
    for item in items:
        if (room := room - len(encode(item)) - 1) < 0 or not is_shallow(item):
            break
        taken.append(item)
    return taken


def fitting_text(text: str, offset: int, room: int) -> str:
    """The characters from `offset` on that fit in so many bytes."""
    rest = text[offset : offset + room + 1]
    return rest if (shortened := cut(rest, room)) == rest else shortened[:-1]


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
