"""The keys of the `a2a` step."""

import asyncio
from collections.abc import Collection, Iterable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from flowtool.step import Context, Json, Problem, Surroundings, Text, TurnTaking, Words, as_text
from flowtool_steps.http import Http
from flowtool_steps.http.auth import Auth

if TYPE_CHECKING:
    from flowtool_steps.a2a.conversation import Conversation

_TEXT_OR_NULL = ["string", "null"]
_ARTIFACT = {
    "type": "object",
    "properties": {key: {"type": _TEXT_OR_NULL} for key in ("name", "filename", "media_type", "path", "url")},
    "additionalProperties": False,
}


class A2a(TurnTaking):
    """Gives a task to a remote A2A agent and follows it to its end. The output is the agent's data, else its text."""

    outputs: ClassVar[Mapping[str, Json]] = {
        "files": {"type": "array", "items": {"type": "string"}, "description": "The paths of the files it sent."},
        "artifacts": {
            "type": "array",
            "items": _ARTIFACT,
            "description": "Each text, value and file that it made, as `{name, filename, media_type, path, url}`.",
        },
        "message": {"type": "string", "description": "The agent's closing words, apart from its artifacts."},
        "task_id": {"type": _TEXT_OR_NULL, "description": "The task's id. Null if the agent replied without one."},
        "context_id": {"type": _TEXT_OR_NULL, "description": "The conversation's id, for a later step's `context_id`."},
    }
    secret_keys: ClassVar[Collection[str]] = ("url", "message", "data", "headers", "auth")
    url_keys: ClassVar[Collection[str]] = ("url",)
    other_names = ("remote_agent", "a2a_agent")
    other_keys: ClassVar[Words] = {
        "url": "agent_url agent_card card_url endpoint",
        "message": "prompt text task",
        "data": "json payload",
    }

    url: Text
    """The agent's base URL, or that of its card if it ends in `.json`."""

    message: Text = ""
    """What to ask of the agent, as text."""

    data: Json = None
    """A value to send as a data part, beside `message` or alone."""

    context_id: Text | None = None
    """Goes on with an earlier step's conversation: `steps.ID.context_id`."""

    headers: dict[str, Text | None] = Field(default={})
    """Request headers, sent only to the origin of `url`. Null leaves one out."""

    auth: Auth | None = None
    """As for `http`: one of `bearer`, `basic`, `api_key` and `oauth2`, sent only to the origin of `url`."""

    @classmethod
    def check(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Iterable[Problem]:
        if "message" not in written and "data" not in written:
            yield Problem("missing_key", "An a2a step needs message, data or both.")
        yield from Http.check(_as_for_http(written), surroundings)

    @classmethod
    def powers(cls, keys: Mapping[str, Json]) -> Iterable[str]:
        return Http.powers(_as_for_http(keys))

    @classmethod
    def summary(cls, written: Mapping[str, Json]) -> str:
        return f"{written['url']}: {as_text(written.get('message', written.get('data')))}"

    def is_turn_safe(self, notes: Mapping[str, Json]) -> bool:
        return "unsent" not in notes

    def imitate(self, context: Context) -> None:
        fields = context.output.fields
        fields.update({"files": [], "artifacts": [], "message": ""} | fields)

    async def run(self, context: Context) -> None:
        await (await self._conversation(context)).take_turn()

    async def abandon(self, context: Context) -> None:
        await (await self._conversation(context)).call_off()

    async def _conversation(self, context: Context) -> "Conversation":
        # The SDK is slow enough to load that other steps would feel it.
        await asyncio.to_thread(import_module, "flowtool_steps.a2a.conversation")
        from flowtool_steps.a2a.conversation import Conversation

        return Conversation(self, context)


def _as_for_http(keys: Mapping[str, Json]) -> dict[str, Json]:
    return {key: keys[key] for key in ("url", "auth") if key in keys}
