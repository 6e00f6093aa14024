"""One project, open for use."""

import asyncio
import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from flowtool.errors import FlowError
from flowtool.runtime.environment import Environment
from flowtool.runtime.places import Places
from flowtool.service.library import Library
from flowtool.service.listing import Listing
from flowtool.service.replies import Reply, refusal
from flowtool.values import Json

if TYPE_CHECKING:
    from flowtool.language.model import Workflow
    from flowtool.service.runs.service import RunService

log = logging.getLogger("flowtool")

_FIRST_LOOK_SECONDS = 0.3


class Service:
    """What concerns runs is loaded on first use, so that the first list of tools comes quickly."""

    def __init__(self, project: str | Path | None = None, environ: Mapping[str, str] = os.environ) -> None:
        self.places = Places.find(project, environ)
        self.environment = Environment(self.places, environ, f"{os.getpid()}-{os.urandom(4).hex()}")
        self.library = Library(self.environment)

    @cached_property
    def listing(self) -> Listing:
        return Listing(self.environment, self.library)

    @cached_property
    def runs(self) -> "RunService":
        from flowtool.service.authoring.saving import save
        from flowtool.service.runs.service import RunService

        self.environment.errands.update(save=partial(save, self), schedule=self._set_schedule)
        return RunService(self.environment)

    def may_start(self, server: str) -> bool:
        """Whether an MCP server may be started only to look at it: the project's own need the user's trust."""
        from flowtool.runtime.powers.permit import server_trust

        trust = server_trust(self.environment.config, server)
        return trust is None or (self._has_journal() and trust in self.runs.store.grants.for_definition())

    def _has_journal(self) -> bool:
        with suppress(FlowError):
            self.environment.refresh()
        return self.environment.config.engine is not None or (self.places.state / "journal.db").exists()

    async def workflow(self, name: str) -> "Workflow":
        self.environment.refresh()
        return self.library.cached(name) or await asyncio.to_thread(self.library.get, name)

    async def startable(self, name: str) -> "Workflow":
        return await self._ready(await self.workflow(name))

    async def exposed(self, name: str) -> "Workflow":
        """As `startable`. One that is not exposed is refused before any of its servers is started to check it."""
        workflow = await self.workflow(name)
        if not workflow.expose:
            problem = f"`{workflow.name}` has `expose: false`: only other workflows and the CLI can call it"
            raise FlowError("not_exposed", problem)
        return await self._ready(workflow)

    async def _ready(self, workflow: "Workflow") -> "Workflow":
        """Checked against its servers' tools and this machine's models too. A call trusts the file and its servers."""
        if workflow.needs_more_checks:
            from flowtool.service.authoring.checking import require_ready

            await require_ready(self, workflow, is_called=True)
        return workflow

    def refusal(self, error: Exception) -> Reply:
        """An error as a reply. Its message may quote a caller's or a file's text, so it is masked."""
        masked: Reply = self.environment.secrets.masker().value(refusal(error))
        return masked

    async def work(self) -> None:
        """Carry on the project's runs as they fall due or lose their process, until cancelled."""
        await self._until_journal_opens()
        from flowtool.service import schedules

        await asyncio.gather(self.runs.runner.serve(), schedules.serve(self))

    async def _until_journal_opens(self) -> None:
        complaint = None
        while True:
            await asyncio.sleep(_FIRST_LOOK_SECONDS)
            try:
                if self._has_journal() and self.runs:
                    return
            except (FlowError, OSError) as error:
                if complaint != (complaint := str(error)):
                    log.warning("%s", complaint)

    def _set_schedule(self, workflow: "Workflow", arguments: Json) -> Json:
        from flowtool.service import schedules

        return schedules.errand(self, workflow, arguments)

    async def drain(self) -> None:
        """Start no more steps, and let those in flight finish."""
        if "runs" in vars(self):
            await self.runs.runner.drain()

    async def close(self) -> None:
        if "runs" in vars(self):
            await self.runs.runner.close()
        await self.environment.close()
