"""Puts what an agent made into the step's output."""

import asyncio
import mimetypes
import re
from collections.abc import Sequence

import msgspec.json
from a2a.types import Artifact, Message, Part, Role, Task

from flowtool.step import Json, Output
from flowtool_steps.a2a.line import Line
from flowtool_steps.a2a.parts import texts_in, values_in, words_in
from flowtool_steps.http.request import Request, parse_url

_SUFFIX = re.compile(r"(\.tar)?\.\w{1,10}\Z", re.ASCII)


async def deliver(reply: Task | Message, output: Output, line: Line, *, fetch: bool = True) -> None:
    closing = reply if isinstance(reply, Message) else _closing_message(reply)
    artifacts = list(reply.artifacts) if isinstance(reply, Task) else []
    output.fields.update(
        task_id=(reply.id if isinstance(reply, Task) else reply.task_id) or None,
        context_id=reply.context_id or None,
        message=words_in(closing.parts),
        files=[],
        artifacts=[],
    )
    made = [part for artifact in artifacts for part in artifact.parts]
    text = "\n".join(filter(None, map(_text_of, artifacts)))
    values = values_in(made)
    if not text and not values:
        text, values = words_in(closing.parts), values_in(closing.parts)
    if text:
        output.write(text.encode())
    if values:
        output.set_data(values[0] if len(values) == 1 else values)
    shelf = _Shelf(output, line, fetch)
    for artifact in artifacts:
        await shelf.keep_text_and_values(artifact)
        await shelf.keep_files(artifact.name, artifact.parts)
    await shelf.keep_files("", closing.parts)


def _closing_message(task: Task) -> Message:
    if task.status.message.parts or task.artifacts:
        return task.status.message
    # Some agents reply in the history alone.
    return task.history[-1] if task.history and task.history[-1].role == Role.ROLE_AGENT else Message()


def _text_of(artifact: Artifact) -> str:
    """An agent that streams adds a part for each piece, often in the middle of a word."""
    return "".join(texts_in(artifact.parts))


class _Shelf:
    def __init__(self, output: Output, line: Line, fetch: bool) -> None:
        self._output = output
        self._line = line
        self._fetch = fetch

    async def keep_text_and_values(self, artifact: Artifact) -> None:
        if text := _text_of(artifact):
            first = next(part for part in artifact.parts if part.HasField("text"))
            await self._keep(artifact.name, first, text.encode(), "text/plain")
        for part in artifact.parts:
            for value in values_in([part]):
                await self._keep(artifact.name, part, msgspec.json.encode(value), "application/json")

    async def keep_files(self, name: str, parts: Sequence[Part]) -> None:
        for part in parts:
            if part.HasField("raw"):
                self._output.fields["files"].append(await self._keep(name, part, part.raw))
            elif self._fetch and part.url.lower().startswith(("http://", "https://")):
                url = parse_url(part.url)
                response, body = self._line.require_ok(await self._line.send(Request("GET", url)))
                part.filename = part.filename or url.path.rpartition("/")[2]
                media_type = response.headers.get("content-type", "")
                self._output.fields["files"].append(await self._keep(name, part, body, media_type))
            elif part.url:
                await self._keep(name, part, None)

    async def _keep(self, name: str, part: Part, content: bytes | None, media_type: str = "") -> Json:
        """Of the agent's file name, only a plain extension reaches the disk."""
        media_type = (part.media_type or media_type).partition(";")[0].strip()
        named = _SUFFIX.search(part.filename)
        suffix = named[0] if named else mimetypes.guess_extension(media_type) or ""
        path = None if content is None else await asyncio.to_thread(self._output.attach, content, suffix)
        entry = {"name": name, "filename": part.filename, "media_type": media_type, "path": path, "url": part.url}
        self._output.fields["artifacts"].append({key: value or None for key, value in entry.items()})
        return path
