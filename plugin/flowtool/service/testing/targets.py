"""How a test names steps: `build`, `deploy[1]/build` or `child/build`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from flowtool.engine.scope import Frame, Position
from flowtool.errors import FlowError
from flowtool.language.model import Action, Call, Loop, Node, Workflow, walk
from flowtool.language.text.issues import choices

_PART = re.compile(r"([^\[\]]*)((?:\[\d+\])*)")
_ANY_BLOCKS = "(?:.*/)?"
_ANY_INDEXES = r"(?:\[\d+\])*"


@dataclass(frozen=True)
class Target:
    """A step, at all of its points in a run or at some."""

    name: str
    node: Node
    depth: int
    """How many children down it is."""
    paths: re.Pattern[str]

    @property
    def precision(self) -> int:
        return self.name.count("[")

    def covers(self, position: Position) -> bool:
        is_step = position.node is self.node and _depth(position.scope.frame) == self.depth
        return is_step and self.paths.fullmatch(position.path) is not None


def find_target(workflow: Workflow, name: str) -> Target:
    reachable, depth, pattern = workflow.nodes, 0, ""
    parts = name.split("/")
    for number, part in enumerate(parts, 1):
        step_id, indexes = found.groups() if (found := _PART.fullmatch(part)) else (part, "")
        if step_id not in reachable:
            raise FlowError("unknown_step", _no_such_step(workflow, name, step_id, reachable))
        node = reachable[step_id]
        is_last = number == len(parts)
        if indexes.count("[") > bool(node.for_each) + (isinstance(node.body, Loop) and not is_last):
            raise FlowError("unknown_step", f"there is no step `{name}`: `{step_id}` has no item `{indexes}`")
        enters_child = isinstance(node.body, Call) and not is_last
        if indexes or enters_child or is_last:
            pattern += _ANY_BLOCKS + re.escape(part) + _ANY_INDEXES + ("" if is_last else "/")
        depth += enters_child
        reachable = _steps_in(node) | ({} if enters_child else {each.id: each for each in walk(node.handler)})
        if parts[number:] == ["judge"] and "judge" not in reachable and (judge := node.case_judge or node.judge):
            pattern += "" if indexes or enters_child else f"{_ANY_BLOCKS}{re.escape(part)}{_ANY_INDEXES}/"
            return Target(name, judge, depth - enters_child, re.compile(pattern + "judge"))
    return Target(name, node, depth, re.compile(pattern))


def with_inner_steps(workflow: Workflow, name: str) -> Iterator[Target]:
    """The step, and every step of its blocks or its child."""
    yield (target := find_target(workflow, name))
    for step_id, node in _steps_in(target.node).items():
        if isinstance(node.body, Call):
            yield from with_inner_steps(workflow, f"{name}/{step_id}")
        else:
            yield find_target(workflow, f"{name}/{step_id}")


def signal_targets(workflow: Workflow, signal: str) -> list[Target]:
    """The steps that wait for a signal of that name."""
    return [
        find_target(workflow, name)
        for name, node in _all_steps(workflow)
        if isinstance(node.body, Action) and (awaited := node.body.kind.signal(node.written)) and awaited[0] == signal
    ]


def _steps_in(node: Node) -> dict[str, Node]:
    return node.body.workflow.nodes if isinstance(node.body, Call) else {each.id: each for each in node.inner_nodes()}


def _all_steps(workflow: Workflow, prefix: str = "") -> Iterator[tuple[str, Node]]:
    for node in workflow.nodes.values():
        yield prefix + node.id, node
        if isinstance(node.body, Call):
            yield from _all_steps(node.body.workflow, f"{prefix}{node.id}/")


def _no_such_step(workflow: Workflow, name: str, step_id: str, reachable: dict[str, Node]) -> str:
    if in_child := next((each for each, _ in _all_steps(workflow) if each.endswith(f"/{name}")), None):
        return f"`{name}` is a step of a child workflow: write `{in_child}`"
    return f"there is no step `{name}`. {choices(step_id, reachable)}"


def _depth(frame: Frame) -> int:
    return 1 + _depth(frame.caller) if frame.caller else 0
