"""Which step holds which. It follows from the journal alone, so every process of a run agrees on it."""

from flowtool.engine.run import Receipt
from flowtool.language.model import Loop, Node, Workflow


class Nesting:
    def __init__(self, workflow: Workflow, receipts: list[Receipt]) -> None:
        self.holders: list[int | None] = []
        """For each receipt, the number of the one that holds it; None where the run itself does."""
        self._receipts = receipts
        self._latest: dict[str, int] = {}
        """By path. A block that is retried uses its paths again."""
        nodes = [node for each in workflow.family for node in each.nodes.values()]
        self._written = set(nodes)
        self._blocks = {inner: node for node in nodes for block in node.body_blocks() for inner in block.nodes}
        self._handled = {inner: node for node in nodes if node.handler for inner in node.handler.nodes}

    def catch_up(self) -> None:
        for number in range(len(self.holders), len(self._receipts)):
            receipt = self._receipts[number]
            self.holders.append(self._latest.get(self._holder_path(receipt.node, receipt.path)))
            self._latest[receipt.path] = number

    def find(self, path: str) -> int | None:
        self.catch_up()
        return self._latest.get(path)

    def _holder_path(self, node: Node, path: str) -> str:
        if node not in self._written:  # a step's judge, or a call that it made
            return path.rpartition("/")[0]
        if path.endswith("]"):  # an item
            return path.rpartition("[")[0]
        prefix = path.removesuffix(node.id)
        repeat = prefix.removesuffix("/")
        if failed := self._handled.get(node):  # a handler stands beside the step that failed
            return self._holder_path(failed, repeat if failed.for_each else prefix + failed.id)
        block = self._blocks.get(node)
        if block and isinstance(block.body, Loop):  # a round has no receipt of its own
            return repeat.rpartition("[")[0]
        return prefix + block.id if block and not block.for_each else repeat
