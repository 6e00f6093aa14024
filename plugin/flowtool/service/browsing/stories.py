"""The project's runs as a person browses them: counted, listed, followed, and run again."""

from collections.abc import Mapping

from flowtool.errors import FlowError
from flowtool.language.model import Workflow
from flowtool.runtime.execution.replay import Replay
from flowtool.runtime.storage.overview import Overview
from flowtool.runtime.storage.runs import RunRow
from flowtool.service.authoring import composing
from flowtool.service.browsing.story import Story
from flowtool.service.replies import RUN_STATUSES
from flowtool.service.runs.starting import Options
from flowtool.service.service import Service
from flowtool.values import Json

_LATEST_RUNS = 8
_REPLAYS_KEPT = 8


class Stories:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._runner = service.runs.runner
        self._runs = self._runner.store.runs
        self._overview = Overview(self._runner.store.database)
        self._replays: dict[str, Replay] = {}
        """Of the last few runs that were looked at, so that another look replays only what is new."""

    def counts(self, workflow: str | None) -> dict[str, int]:
        """By status."""
        return dict.fromkeys(RUN_STATUSES, 0) | self._overview.status_counts(workflow)

    def newest(
        self, workflow: str | None = None, status: str | None = None, offset: int = 0, count: int = _LATEST_RUNS
    ) -> list[RunRow]:
        return self._runs.newest(workflow, status, offset, count)

    def latest_by_workflow(self) -> dict[str, RunRow]:
        return {name: self._runs.get(run_id) for name, (run_id, _) in self._overview.latest_runs().items()}

    async def of(self, run_id: str) -> Story:
        run = await self._runner.fetch_shown(run_id)
        self._replays[run_id] = replay = await self._runner.replay(run, self._replays.pop(run_id, None))
        for oldest in list(self._replays)[:-_REPLAYS_KEPT]:
            del self._replays[oldest]
        return Story(self._runner, self._runs.get(run_id), replay)

    async def workflow_now(self, story: Story) -> Workflow:
        """What `start_again` would run."""
        if story.is_errand:
            raise FlowError(
                "cannot_reuse", f"run {story.run.id} only asked for consent, so it has no steps to run again"
            )
        return story.workflow if story.run.is_composed else await self._service.workflow(story.run.workflow)

    async def start_again(self, story: Story, inputs: Mapping[str, Json], *, reuses: bool) -> str:
        """What a model composed stays composed, with no more powers than it is granted."""
        workflow, mandate = await self.workflow_now(story), None
        if story.run.is_composed:
            drafted = await composing.compose(self._service, workflow.source.text)
            workflow, mandate = await composing.draft(self._service, drafted["draft"])
        else:
            workflow = await self._service.startable(workflow.name)
        options = Options(mandate, reuse=story.run.id if reuses else None)
        [run_id] = await self._service.runs.start(workflow, [inputs], options)
        return run_id
