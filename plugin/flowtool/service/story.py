"""One run as a person follows it: its steps in time, their states in the graph, and what each has put out."""

import re
from collections import defaultdict
from functools import cached_property
from itertools import accumulate

from flowtool.engine.interpreter import INPUTS
from flowtool.engine.run import Receipt
from flowtool.language.model import Action, Node
from flowtool.runtime.live import LiveReader
from flowtool.runtime.local.replay import Replay
from flowtool.runtime.local.runner import Runner
from flowtool.runtime.local.runs import RunRow
from flowtool.runtime.records import Mandate, Output
from flowtool.service.replies import Reply
from flowtool.service.reports import receipt_json, waiting_paths
from flowtool.values import decode

_RUNS_KEPT = 8
_LIVE_CHARACTERS = 64 * 1024
_URGENCY = ("running", "waiting", "failed", "cancelled", "succeeded", "skipped")


class Stories:
    """Keeps the latest few runs, so that a look at one replays only what is new."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._replays: dict[str, Replay] = {}

    async def of(self, run_id: str) -> "Story":
        run = await self._runner.fetch_shown(run_id)
        self._replays[run_id] = replay = await self._runner.replay(run, self._replays.pop(run_id, None))
        for oldest in list(self._replays)[:-_RUNS_KEPT]:
            del self._replays[oldest]
        return Story(self._runner.store.runs.get(run_id), replay)


class Story:
    def __init__(self, run: RunRow, replay: Replay) -> None:
        self.run = run
        self.replay = replay
        self.receipts = replay.interpreter.run.receipts
        self._waiting = waiting_paths(replay)
        mandate = run.mandate and decode(run.mandate, type=Mandate)
        self.is_composed = bool(mandate and not mandate.is_trusted)
        self.is_errand = bool(mandate and mandate.errand)
        """It is for a save or a schedule, and runs no step."""

    def find(self, path: str) -> Receipt | None:
        """The latest, as a block that is retried runs its steps anew."""
        return next((each for each in reversed(self.receipts) if each.path == path), None)

    def status(self, receipt: Receipt) -> str:
        if receipt.outcome:
            return receipt.outcome.status
        if self.run.ended is not None:
            return "cancelled"
        return "waiting" if receipt.path in self._waiting or self.run.status == "waiting" else "running"

    def describe(self, receipt: Receipt) -> Reply:
        return receipt_json(receipt, self.replay, self._waiting) | {"status": self.status(receipt)}

    def outermost(self) -> list[Receipt]:
        """Less what is inside repeats and children."""
        return [each for each in self.receipts if not each.is_item and "/" not in each.path]

    def nested(self) -> list[Receipt]:
        """Each after what it is inside, and otherwise in the order of their starts."""
        first: dict[str, int] = {}

        def place(receipt: Receipt) -> list[int]:
            paths = accumulate(re.split(r"(?=[\[/])", receipt.path))
            return [first.setdefault(path, len(first)) for path in paths]

        return sorted(self.receipts, key=place)

    def inside(self, receipt: Receipt) -> list[Receipt]:
        prefixes = receipt.path + "[", receipt.path + "/"
        return [each for each in self.receipts if each.path.startswith(prefixes)]

    def by_step(self) -> dict[str, tuple[Receipt, int]]:
        """For each step of the file, the receipt that most needs a look, and how often the step has begun."""
        steps: dict[Node, list[Receipt]] = defaultdict(list)
        for receipt in self.receipts:
            if not receipt.is_item:
                steps[receipt.node].append(receipt)
        return {
            node.id: (min(reversed(steps[node]), key=lambda each: _URGENCY.index(self.status(each))), len(steps[node]))
            for node in self.replay.workflow.nodes.values()
            if node in steps
        }

    def output(self, receipt: Receipt | None) -> Output | None:
        """With no receipt, the run's result."""
        outcome = receipt.outcome if receipt else self.replay.interpreter.outcome
        return self.replay.outputs.of(outcome.output) if outcome else None

    @property
    def inputs(self) -> Output | None:
        return self.replay.outputs.of(INPUTS)

    def live_output(self, receipt: Receipt) -> str:
        lines = (text for path, text in LiveReader(self.replay.artifacts).news() if path == receipt.path)
        return "\n".join(lines)[-_LIVE_CHARACTERS:]

    @cached_property
    def bytes_moved(self) -> int:
        """What the steps put out. Blocks and lists of items only pass that on, so they don't count."""
        own = (each for each in self.receipts if isinstance(each.node.body, Action) and each.items is None)
        return sum(output.size for output in map(self.output, own) if output)
