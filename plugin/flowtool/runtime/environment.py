"""What all the runs of one process share: config, secrets, connections."""

import asyncio
from collections.abc import Callable, Hashable, Mapping
from contextlib import AbstractAsyncContextManager
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from flowtool.language.settings.config import Config, read_config
from flowtool.runtime.effort import TimeSlice
from flowtool.runtime.places import Places, stamp
from flowtool.runtime.processes import SERVER_MARK, STEP_MARK
from flowtool.runtime.secrecy.secrets import Secrets
from flowtool.values import Json

if TYPE_CHECKING:
    from flowtool.runtime.downstream import Downstream

T = TypeVar("T")

CONSOLE_TOKEN = "FLOWTOOL_CONSOLE_TOKEN"
"""Whoever has it can answer as a person."""
_NOT_FOR_STEPS = (STEP_MARK, SERVER_MARK, CONSOLE_TOKEN)


class Environment:
    def __init__(self, places: Places, environ: Mapping[str, str], process_id: str) -> None:
        self.places = places
        self.process_id = process_id
        self.environ = {name: value for name, value in environ.items() if name not in _NOT_FOR_STEPS}
        self.secrets = Secrets(self.environ, places.secrets_file)
        self.secrets.hide(environ.get(CONSOLE_TOKEN, ""))
        self.time_slice = TimeSlice()
        self._config_files = str(places.project_config), str(places.user_config)
        self._stamps: object = None
        self._shared: dict[Hashable, asyncio.Future[Any]] = {}
        self._holders: list[asyncio.Task[None]] = []
        self.note_group: Callable[[int, float | None], None] = lambda group, began: None
        """Told of each process group that a step leads, and with None of its end."""
        self.errands: dict[str, Callable[[Any, Json], Json]] = {}
        """What a run may be for instead of running its workflow. Each takes that workflow, and its arguments."""
        self.config = Config([places.project / "workflows", places.user / "workflows"], is_stand_in=True)

    def refresh(self) -> Config:
        """Read the config and the secrets again if they have changed. A broken file raises."""
        stamps = list(map(stamp, self._config_files))
        if stamps != self._stamps:
            self.config = read_config(self.places.project_config, self.places.user_config)
            self._stamps = stamps
        self.secrets.refresh()
        return self.config

    @cached_property
    def tools(self) -> "Downstream":
        from flowtool.runtime.downstream import Downstream

        return Downstream(
            lambda: self.config.servers,
            self.places.project,
            self.secrets.variables,
            lambda: self.environ | {SERVER_MARK: self.process_id},
            self.secrets.hide,
            self.secrets.redact,
            self.places.states / "logins",
            lambda: self.config.limits.output_bytes,
        )

    async def shared(self, key: Hashable, open: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        if key not in self._shared:
            self._shared[key] = asyncio.get_running_loop().create_future()
            self._holders.append(asyncio.create_task(self._hold(key, open)))
        resource: T = await asyncio.shield(self._shared[key])
        return resource

    async def _hold(self, key: Hashable, open: Callable[[], AbstractAsyncContextManager[T]]) -> None:
        """One task both opens and closes it, as resources built on anyio require."""
        opened = self._shared[key]
        try:
            async with open() as resource:
                opened.set_result(resource)
                await asyncio.Future()
        except Exception as error:
            del self._shared[key]
            if not opened.done():
                opened.set_exception(error)

    async def close(self) -> None:
        for holder in self._holders:
            holder.cancel()
        await asyncio.gather(*self._holders, return_exceptions=True)
        if "tools" in vars(self):
            await self.tools.close()
