"""Follows a run as it goes, in whichever process it runs."""

from dataclasses import dataclass

from flowtool.engine.run import Receipt
from flowtool.errors import FlowError
from flowtool.runtime.execution.replay import Replay
from flowtool.runtime.local.runner import Runner
from flowtool.runtime.outputs.live import LiveReader
from flowtool.service.replies import Reply
from flowtool.service.runs.reports import receipt_json, waiting_paths

_STEPS_AT_A_TIME = 200


@dataclass(frozen=True)
class News:
    ended: list[Reply]
    """The receipts of steps that have ended since the last look. Items are only counted, unless they fail."""
    going: list[Reply]
    """Those of the steps still going."""
    lines: list[tuple[str, str]]
    """What running steps have printed since."""
    ended_in_all: int


class Follower:
    def __init__(self, runner: Runner, run_id: str) -> None:
        self._runner = runner
        self._run_id = run_id
        self._replay: Replay | None = None
        self._live: LiveReader | None = None
        self._going: list[int] = []
        self._begun = self._ended = 0

    async def look(self) -> News:
        try:
            return await self._look()
        except FlowError as error:
            if error.code != "damaged_journal":
                raise
            return News([], [], [], self._ended)  # the run's own status says so

    async def _look(self) -> News:
        self._replay = replay = await self._runner.replay(await self._runner.fetch_shown(self._run_id), self._replay)
        self._live = self._live or LiveReader(replay.artifacts)
        run, waiting = replay.interpreter.run, waiting_paths(replay)
        ended = [each for each in run.ended[self._ended :] if _is_worth_a_line(each)][-_STEPS_AT_A_TIME:]
        # Numbers, since the run may pass between a live host and a replay, each with receipts of its own.
        self._going = [
            number
            for number in (*self._going, *range(self._begun, len(run.receipts)))
            if number < len(run.receipts) and not run.receipts[number].is_item and not run.receipts[number].outcome
        ]
        self._begun, self._ended = len(run.receipts), len(run.ended)
        return News(
            [receipt_json(each, replay, waiting) for each in ended],
            [receipt_json(run.receipts[number], replay, waiting) for number in self._going[:20]],
            list(self._live.news()),
            self._ended,
        )


def _is_worth_a_line(receipt: Receipt) -> bool:
    return not receipt.is_item or (receipt.outcome is not None and receipt.outcome.error is not None)
