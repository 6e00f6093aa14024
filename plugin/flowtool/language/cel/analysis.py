"""What a tree shows without being run."""

from itertools import pairwise

from flowtool.language.cel.kinds import TYPE_NAMES
from flowtool.language.cel.loops import TESTS
from flowtool.language.cel.tree import Call, Macro, Node, Path, children, path_of


class Analysis:
    def __init__(self, tree: Node) -> None:
        self.references: dict[Path, None] = {}
        self.calls: set[str] = set()
        self._kept: list[Path] = []
        self._kept_in_a_loop = False
        self._visit(tree, {}, None, kept=True)

    @property
    def repeats(self) -> bool:
        """Whether a value may hold one part more than once: read twice, or once for each item of a loop."""
        overlap = any(after[: len(before)] == before for before, after in pairwise(sorted(self._kept)))
        return overlap or self._kept_in_a_loop

    def _visit(self, node: Node, bound: dict[str, Macro | None], loop: Macro | None, kept: bool) -> None:
        """`bound` gives the loop that each variable was bound in; `kept` is false in a loop's test."""
        if path := path_of(node):
            if path[0] not in bound and path[0] not in TYPE_NAMES:
                self.references[path] = None
            if kept:
                self._kept.append(path)
                self._kept_in_a_loop |= bound.get(path[0]) is not loop
        elif isinstance(node, Macro):
            self.calls.add(node.name)
            self._visit(node.target, bound, loop, kept)
            inner = loop if node.name == "cel.bind" else node
            for part in node.body:
                self._visit(part, bound | dict.fromkeys(node.variables, inner), inner, node.name not in TESTS)
        else:
            if isinstance(node, Call):
                self.calls.add(node.name)
            for child in children(node):
                self._visit(child, bound, loop, kept)
