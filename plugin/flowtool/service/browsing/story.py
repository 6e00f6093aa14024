"""One run as a person follows it: its steps in time, their states in the graph, and what each has put out."""

import re
from collections import defaultdict
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from flowtool.engine.interpreter import INPUTS
from flowtool.engine.run import Receipt
from flowtool.errors import FlowError
from flowtool.language.model import Action, Node
from flowtool.runtime.effort import work
from flowtool.runtime.execution.replay import Replay
from flowtool.runtime.execution.summary import can_retry, usage_json
from flowtool.runtime.local.runner import Runner
from flowtool.runtime.outputs.live import LiveReader
from flowtool.runtime.storage.runs import RunRow
from flowtool.service.authoring.tidy import as_yaml
from flowtool.service.browsing.excerpts import Stored, stored
from flowtool.service.graph import Graph, graph_of
from flowtool.service.replies import Reply
from flowtool.service.runs.reports import receipt_json, run_reply, waiting_paths
from flowtool.values import Json, decode, encode

_LIVE_CHARACTERS = 64 * 1024
_URGENCY = ("running", "waiting", "failed", "cancelled", "succeeded", "skipped")


class Given(NamedTuple):
    """A run's inputs."""

    exact: dict[str, Json]
    masked: dict[str, Json]


class Story:
    def __init__(self, runner: Runner, run: RunRow, replay: Replay) -> None:
        self.run = run
        self.workflow = replay.workflow
        self.receipts = replay.interpreter.run.receipts
        self.reply = run_reply(runner, run)
        self.can_retry = can_retry(run.status, run.ending)
        self.is_errand = bool(run.errand)
        """It is for a save or a schedule, and runs no step."""
        self._replay = replay
        self._waiting = waiting_paths(replay)

    @property
    def usage(self) -> Reply | None:
        usage = self._replay.interpreter.run.usage
        return usage_json(usage) if usage.turns else None

    @property
    def bytes_moved(self) -> int:
        """What the steps put out. Blocks and lists of items only pass that on, so they don't count."""
        own = (each for each in self.receipts if isinstance(each.node.body, Action) and each.items is None)
        outputs = (self._replay.outputs.of(each.outcome.output) for each in own if each.outcome)
        return sum(output.size for output in outputs if output)

    @property
    def bytes_returned(self) -> int:
        return len(encode(self.reply))

    def graph(self) -> Graph:
        return graph_of(self.workflow, self._replay.artifacts.masker.text)

    def focus(self) -> Receipt | None:
        """The step that failed the run, or the latest that is going."""
        if self.run.ended is not None:
            return self.find(self.reply.get("error", {}).get("step", ""))
        return next((each for each in reversed(self.outermost()) if each.outcome is None), None)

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
        return receipt_json(receipt, self._replay, self._waiting) | {"status": self.status(receipt)}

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
            for node in self.workflow.nodes.values()
            if node in steps
        }

    async def output(self, receipt: Receipt | None) -> Stored | None:
        """With no receipt, the run's result."""
        outcome = receipt.outcome if receipt else self._replay.interpreter.outcome
        return await stored(self._replay.outputs, outcome.output if outcome else None)

    async def inputs(self) -> Stored | None:
        return await stored(self._replay.outputs, INPUTS)

    async def given(self) -> Given:
        read = partial(self._replay.outputs.value, INPUTS)
        return Given(exact=await work(partial(read, False)), masked=await work(partial(read, True)))

    def live_output(self, receipt: Receipt) -> str:
        lines = (text for path, text in LiveReader(self._replay.artifacts).news() if path == receipt.path)
        return "\n".join(lines)[-_LIVE_CHARACTERS:]

    def transcript(self, receipt: Receipt) -> list[Json]:
        try:
            turns = decode(Path(self.describe(receipt)["transcript"]).read_bytes())
        except (OSError, ValueError):
            raise FlowError("output_lost", "the transcript has been deleted or changed") from None
        return turns if isinstance(turns, list) else [turns]

    def definition(self, receipt: Receipt | None) -> str:
        """With no receipt, the whole workflow's."""
        text = as_yaml(receipt.node.written) if receipt else self.workflow.source.text
        return self._replay.artifacts.masker.text(text)
