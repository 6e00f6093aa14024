"""The nodes and edges of a workflow, as plain data for whatever draws them."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import msgspec

from flowtool.language.model import Action, Block, Branch, Call, Group, Loop, Node, Stop, Workflow
from flowtool.service.expressions import unbraced
from flowtool.values import Json, as_text

Kind: TypeAlias = Literal[
    "step", "wait", "call", "stop", "decision", "group", "loop", "branch", "case", "handler", "finally"
]
EdgeKind: TypeAlias = Literal["needs", "case", "repeat", "error", "finally"]

_KINDS: dict[type, Kind] = {Group: "group", Loop: "loop", Branch: "branch", Call: "call", Stop: "stop"}


class Vertex(msgspec.Struct, omit_defaults=True):
    id: str
    """A step's own id, or `STEP/PART` for a part of one, such as `deploy/finally`."""
    kind: Kind
    label: str
    parent: str = ""
    """The node that it is drawn inside."""
    type: str = ""
    """Only a step has a type and a line."""
    line: int = 0
    calls: str = ""
    for_each: str = ""
    when: str = ""


class Edge(msgspec.Struct, omit_defaults=True):
    source: str
    target: str
    kind: EdgeKind
    label: str = ""


class Graph(msgspec.Struct):
    nodes: list[Vertex]
    """In the order of the file, each after its parent."""
    edges: list[Edge]


def graph_of(workflow: Workflow, redact: Callable[[str], str]) -> Graph:
    tracer = _Tracer(redact)
    tracer.group(workflow.body, "")
    return Graph(tracer.nodes, tracer.edges)


class _Tracer:
    def __init__(self, redact: Callable[[str], str]) -> None:
        self.nodes: list[Vertex] = []
        self.edges: list[Edge] = []
        self._redact = redact

    def group(self, group: Group, owner: str) -> None:
        self._block(group.steps, owner)
        if group.cleanup:
            cleanup = self._part(Vertex(f"{owner}/finally", "finally", "finally", owner), group.cleanup)
            self.edges += [Edge(last, cleanup, "finally", "always") for last in _last_steps(group.steps)]

    def _block(self, block: Block, parent: str) -> None:
        for node in block.nodes:
            self._step(node, parent)

    def _part(self, part: Vertex, block: Block | None = None) -> str:
        self.nodes.append(part)
        if block:
            self._block(block, part.id)
        return part.id

    def _step(self, node: Node, parent: str) -> None:
        step = Vertex(node.id, _kind(node), self._redact(node.title or node.id), parent, node.type, node.line)
        step.for_each, step.when = self._text(node.written.get("for_each")), self._text(node.written.get("when"))
        self.nodes.append(step)
        self.edges += [Edge(need, node.id, "needs") for need in node.needs]
        match node.body:
            case Group():
                self.group(node.body, node.id)
            case Loop():
                self._loop(node, node.body)
            case Branch():
                self._branch(node, node.body)
            case Call(child):
                step.calls = child.name
        if node.handler:
            label = "recover" if node.recovers else "on_error"
            handler = self._part(Vertex(f"{node.id}/on_error", "handler", label, parent), node.handler)
            self.edges.append(Edge(node.id, handler, "error", "fails"))

    def _loop(self, node: Node, loop: Loop) -> None:
        self._block(loop.steps, node.id)
        test = self._part(Vertex(f"{node.id}/until", "decision", f"until {self._text(loop.until.written)}", node.id))
        self.edges += [Edge(last, test, "needs") for last in _last_steps(loop.steps)]
        self.edges += [Edge(test, first.id, "repeat", "not yet") for first in loop.steps.nodes if not first.needs]

    def _branch(self, node: Node, branch: Branch) -> None:
        rule = "each that holds" if node.written.get("all") else "first that holds"
        choice = self._part(Vertex(f"{node.id}/choice", "decision", rule, node.id))
        for index, (written, block) in enumerate(zip(node.written["cases"], branch.cases, strict=True)):
            case = self._part(Vertex(f"{node.id}/cases/{index}", "case", f"case {index + 1}", node.id), block)
            self.edges.append(Edge(choice, case, "case", self._text(written.get("when", written.get("judge")))))
        if branch.otherwise:
            case = self._part(Vertex(f"{node.id}/otherwise", "case", "otherwise", node.id), branch.otherwise)
            self.edges.append(Edge(choice, case, "case", "else"))

    def _text(self, written: Json) -> str:
        return "" if written is None else self._redact(unbraced(as_text(written)))


def _kind(node: Node) -> Kind:
    if isinstance(node.body, Action) and node.body.kind.waits:
        return "wait"
    return _KINDS.get(type(node.body), "step")


def _last_steps(block: Block) -> list[str]:
    needed = {need for node in block.nodes for need in node.needs}
    return [node.id for node in block.nodes if node.id not in needed]
