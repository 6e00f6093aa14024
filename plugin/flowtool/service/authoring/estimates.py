"""What a workflow's models may come to use, and whether they can be called at all, before any step runs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from math import inf

from flowtool.engine.steps import IDEMPOTENT_ITEMS_AT_ONCE
from flowtool.errors import FlowError
from flowtool.language.model import Action, Block, Call, Loop, Node, Tunable, Workflow
from flowtool.language.syntax import Spending
from flowtool.language.text.issues import Issue
from flowtool.runtime.environment import Environment
from flowtool.runtime.execution.model_access import filled_model, find_model
from flowtool.service.replies import Reply
from flowtool.step import Budget, ModelStep, Usage

_ITEMS_ASSUMED = 10


@dataclass
class Estimate:
    usage: Usage = field(default_factory=Usage)
    is_open: bool = False
    """Some list's length is known only at run time, and no budget bounds it."""
    wave: Usage = field(default_factory=Usage)
    """The requests that can be under way at once. A budget in tokens or cost stops none of the first."""

    def as_json(self) -> Reply:
        cost = self.usage.cost
        reply = {
            "turns": self.usage.turns,
            "tokens": self.usage.tokens,
            "cost": "unknown" if cost is None else round(cost, 4),
        }
        return reply | {"assumes": f"{_ITEMS_ASSUMED} items in each computed list"} if self.is_open else reply

    def __add__(self, other: "Estimate") -> "Estimate":
        """Side by side."""
        return Estimate(self.usage + other.usage, self.is_open or other.is_open, self.wave + other.wave)

    def then(self, other: "Estimate") -> "Estimate":
        return replace(self + other, wave=max(self.wave, other.wave, key=_weight))

    def times(self, count: float, *, is_guess: bool = False, at_once: float = 1) -> "Estimate":
        is_open = self.is_open or (is_guess and self.usage.turns > 0)
        return Estimate(_scaled(self.usage, count), is_open, _scaled(self.wave, at_once))

    def within(self, budget: Tunable[Spending] | None, at_once: float) -> "Estimate":
        limits = _fixed(budget).model_dump(exclude_none=True, exclude={"tool_calls"})
        most = min(at_once, limits.get("turns", at_once)) if all(limits.values()) else 0
        wave = self.wave if self.wave.turns <= most else _scaled(self.wave, most / self.wave.turns)
        shares = [limit / used for name, limit in limits.items() if (used := getattr(self.usage, name))]
        if not shares or (min(shares) >= 1 and not self.is_open):
            return replace(self, wave=wave)
        return Estimate(max(_scaled(self.usage, min(shares)), wave, key=_weight), wave=wave)


def _scaled(usage: Usage, factor: float) -> Usage:
    cost = None if usage.cost is None else usage.cost * factor
    tokens = round(usage.input_tokens * factor), round(usage.output_tokens * factor)
    return Usage(*tokens, cost, round(usage.turns * factor), 0, usage.models)


def _weight(usage: Usage) -> tuple[float, int]:
    return (inf if usage.cost is None else usage.cost), usage.tokens


def _in_turn(parts: Iterable[Estimate]) -> Estimate:
    return reduce(Estimate.then, parts, Estimate())


def estimate(workflow: Workflow, environment: Environment) -> Estimate | None:
    """Every case of a branch and every round of a loop is counted, and no retry or rework."""
    return _Estimator(environment).workflow(workflow) if any(each.model_nodes for each in workflow.family) else None


def model_issues(workflow: Workflow, environment: Environment, *, to_run: bool, is_costed: bool = False) -> list[Issue]:
    """With `to_run`, also what only this machine lacks, such as a key. `is_costed`: its runs get a `cost` budget."""
    issues: dict[str, Issue] = {}
    costed = _under_cost_budgets(workflow, is_costed)
    for owner in workflow.family:
        for node, kind in owner.model_nodes:
            try:
                _check_model(kind, node, environment, to_run, owner in costed or _is_costed(owner, node))
            except FlowError as error:
                issue = Issue(error.code, error.message, node.at, node.line, file=owner.source.file)
                issues.setdefault(error.message, issue)
    return list(issues.values())


def _check_model(kind: type[ModelStep], node: Node, environment: Environment, to_run: bool, is_costed: bool) -> None:
    if (name := node.model_name) is None:
        return
    entry = find_model(environment.config, name)
    if to_run and (problem := kind.diagnose(filled_model(environment, name), environment.secrets.variables())):
        raise FlowError("model_unavailable", problem)
    if is_costed and kind.estimate(node.written, entry).cost is None:
        raise entry.unknown_price()


def _under_cost_budgets(root: Workflow, is_costed: bool) -> set[Workflow]:
    """The workflows that such a budget covers whole, in some call of them."""
    tops = [root] if is_costed else [each for each in root.family if _fixed(each.budget).cost is not None]
    tops += [
        each.body.workflow
        for owner in root.family
        for node in owner.nodes.values()
        for each in node.with_unwritten()
        if isinstance(each.body, Call) and _is_costed(owner, node)
    ]
    return {each for top in tops for each in top.family}


def _is_costed(owner: Workflow, node: Node) -> bool:
    around = [each for each in owner.nodes.values() if node.at[: len(each.at)] == each.at]
    return any(_fixed(each.budget).cost is not None for each in around)


def _fixed(budget: Tunable[Spending] | None) -> Budget:
    return (budget and budget.fixed and budget.fixed.budget) or Budget()


class _Estimator:
    def __init__(self, environment: Environment) -> None:
        self._config = environment.config
        self._known: dict[Workflow, Estimate] = {}

    def workflow(self, workflow: Workflow) -> Estimate:
        if workflow not in self._known:
            at_once = workflow.whole.fixed.concurrency if workflow.whole.fixed else inf
            blocks = (self._block(each, at_once) for each in (workflow.body.steps, workflow.body.cleanup))
            self._known[workflow] = _in_turn(blocks).within(workflow.budget, at_once)
        return self._known[workflow]

    def _block(self, block: Block | None, at_once: float) -> Estimate:
        chains: list[list[Node]] = []
        for node in block.nodes if block else ():
            if not chains or chains[-1][-1].id not in node.needs:
                chains.append([])
            chains[-1].append(node)
        return sum((_in_turn(self._node(node, at_once) for node in chain) for chain in chains), Estimate())

    def _node(self, node: Node, at_once: float) -> Estimate:
        once = _in_turn(self._parts(node, at_once))
        if node.for_each:
            items, pace = node.for_each.written, node.pace.fixed
            side_by_side = (pace.concurrency or IDEMPOTENT_ITEMS_AT_ONCE) if pace else inf
            if isinstance(items, list):
                once = once.times(len(items), at_once=min(len(items), side_by_side))
            else:
                once = once.times(_ITEMS_ASSUMED, is_guess=True, at_once=side_by_side if pace else _ITEMS_ASSUMED)
        return once.within(node.budget, at_once)

    def _parts(self, node: Node, at_once: float) -> Iterator[Estimate]:
        inside = _in_turn(self._block(each, at_once) for each in node.body_blocks())
        if isinstance(node.body, Loop):
            rounds = node.body.rounds.fixed
            inside = inside.times(rounds.max_iterations if rounds else _ITEMS_ASSUMED, is_guess=rounds is None)
        yield from (inside, self._block(node.handler, at_once))
        for each in node.with_unwritten():
            if isinstance(each.body, Call):
                yield self.workflow(each.body.workflow)
            elif isinstance(each.body, Action) and issubclass(kind := each.body.kind, ModelStep):
                name, unknown = each.model_name, Usage(cost=None, turns=1)
                usage = kind.estimate(each.written, find_model(self._config, name)) if name else unknown
                yield Estimate(usage, wave=_scaled(usage, 1 / max(usage.turns, 1)))
