"""Lists and runs a project's workflows from Python, in the caller's own process and event loop."""

import asyncio
import builtins
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from flowtool.errors import FlowError
from flowtool.service.replies import Reply
from flowtool.service.runs.answers import Answerer
from flowtool.service.runs.starting import Options
from flowtool.service.service import Service
from flowtool.values import Json, decode, encode

__all__ = ["FlowError", "Project", "Reply", "Workflow"]

_PROGRAM = Answerer("a program, through the Python API", False)
_PERSON = Answerer("a person, by the word of a program using the Python API", True)


@dataclass(frozen=True)
class Workflow:
    """All that an agent framework needs to offer one as a tool."""

    name: str
    description: str
    input_schema: dict[str, Json]
    output_schema: Json
    """Of the result; None where the file gives none."""


class Project:
    """Use it with `async with`. A refusal raises `FlowError`; a run that fails is a reply like any other.

    `wait` is in seconds, and None waits until the run ends or needs an answer.
    """

    def __init__(self, path: str | Path | None = None, *, environ: Mapping[str, str] = os.environ) -> None:
        self._service, self._environ = Service(path, environ), environ
        self._is_closed = False

    async def __aenter__(self) -> Self:
        if self._is_closed:
            self._service, self._is_closed = Service(self._service.places.project, self._environ), False
        return self

    async def __aexit__(self, *_: object) -> None:
        """Lets the steps in flight finish, and cancels no run: any other process of the project can go on with it."""
        try:
            await self._service.drain()
        finally:
            self._is_closed = True
            await self._service.close()

    async def list(self) -> builtins.list[Workflow]:
        """The workflows that can be run. This starts nothing."""
        listed = await asyncio.to_thread(self._service.listing.workflows)
        return [
            Workflow(each.name, each.summary, _plain(each.input_schema), _plain(each.output_schema))
            for each in listed
            if each.expose
        ]

    async def run(
        self,
        name: str,
        inputs: Mapping[str, Json] | None = None,
        *,
        wait: float | None = None,
        idempotency_key: str | None = None,
    ) -> Reply:
        """Cancelling this call cancels its run, unless the run is waiting or has a key to be found by."""
        with self._masked():
            if not isinstance(given := _given({} if inputs is None else inputs), dict):
                raise FlowError("bad_arguments", "`inputs` must be a map from each input's name to its value")
            workflow = await self._service.exposed(name)
            [run] = await self._service.runs.start(workflow, [given], Options(idempotency_key=idempotency_key))
        try:
            return await self.status(run, wait=wait)
        except asyncio.CancelledError:
            if idempotency_key is None:
                await self._service.runs.cancel(run, unless_waiting=True)
            raise

    async def status(self, run: str, *, wait: float | None = 0, steps: bool = False) -> Reply:
        """While it waits, it carries the run on if no other process does."""
        with self._masked():
            reply = await self._service.runs.wait(run, wait, takes_part=wait != 0)
            return await self._service.runs.with_receipts(reply) if steps else reply

    async def answer(
        self, run: str, id: str | None, answer: Json, *, by_person: bool = False, wait: float | None = None
    ) -> Reply:
        """Answer a wait, or send a signal. Pass `by_person` only for what a person chose, never for a model."""
        with self._masked():
            await self._service.runs.answers.give(run, id, _given(answer), _PERSON if by_person is True else _PROGRAM)
        return await self.status(run, wait=wait)

    async def read(self, run: str, expr: str = "result") -> Json:
        """The whole value of a CEL expression over `result`, `steps` and `inputs`, however large."""
        with self._masked():
            return _plain(await self._service.runs.reader.value(run, expr))

    async def cancel(self, run: str, *, wait: float | None = None) -> Reply:
        with self._masked():
            await self._service.runs.cancel(run)
        return await self.status(run, wait=wait)

    @contextmanager
    def _masked(self) -> Iterator[None]:
        """An error's message may quote the caller's or a file's text."""
        with suppress(FlowError):  # a broken config must not keep a run from being read or cancelled
            self._service.environment.refresh()
        try:
            yield
        except FlowError as error:
            raise FlowError(error.code, self._service.environment.secrets.redact(error.message)) from None


def _given(value: object) -> Json:
    """JSON would carry NaN and infinity as null, which an input's default would then replace."""
    plain = _plain(value)
    try:
        json.dumps(dict(value) if isinstance(value, Mapping) else value, allow_nan=False, skipkeys=True, default=repr)
    except ValueError as error:
        raise FlowError("bad_arguments", f"the value is not JSON: {error}") from None
    return plain


def _plain(value: object) -> Json:
    """A copy as JSON would carry it, so that neither side can change what the other holds."""
    try:
        return decode(encode(dict(value) if isinstance(value, Mapping) else value))
    except (TypeError, ValueError, RecursionError) as error:
        raise FlowError("bad_arguments", f"the value is not JSON: {error}") from None
