"""What a workflow's models may come to use, and whether they can be called at all, before any step runs."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from flowtool.errors import FlowError
from flowtool.language.issues import Issue
from flowtool.language.model import Action, Block, Call, Loop, Node, Tunable, Workflow
from flowtool.language.syntax import Spending
from flowtool.runtime.environment import Environment
from flowtool.runtime.model_access import filled_model, find_model
from flowtool.service.replies import Reply
from flowtool.step import Budget, ModelStep, Usage

_ITEMS_ASSUMED = 10


@dataclass
class Estimate:
    usage: Usage = field(default_factory=Usage)
    is_open: bool = False
    """Some list's length is known only at run time, and no budget bounds it."""

    def as_json(self) -> Reply:
        cost = self.usage.cost
        reply = {
            "turns": self.usage.turns,
            "tokens": self.usage.tokens,
            "cost": "unknown" if cost is None else round(cost, 4),
        }
        return reply | {"assumes": f"{_ITEMS_ASSUMED} items in each computed list"} if self.is_open else reply

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.usage + other.usage, self.is_open or other.is_open)

    def times(self, count: float, *, is_guess: bool = False) -> "Estimate":
        each = self.usage
        cost = None if each.cost is None else each.cost * count
        tokens = round(each.input_tokens * count), round(each.output_tokens * count)
        usage = Usage(*tokens, cost, round(each.turns * count), 0, each.models)
        return Estimate(usage, self.is_open or (is_guess and each.turns > 0))

    def within(self, budget: Tunable[Spending] | None) -> "Estimate":
        limits = _fixed(budget).model_dump(exclude_none=True, exclude={"tool_calls"})
        shares = [limit / used for name, limit in limits.items() if (used := getattr(self.usage, name))]
        if not shares or (min(shares) >= 1 and not self.is_open):
            return self
        return Estimate(self.times(min(shares)).usage)


def estimate(workflow: Workflow, environment: Environment) -> Estimate | None:
    """Every case of a branch and every round of a loop is counted, and no retry or rework."""
    return _Estimator(environment).workflow(workflow) if any(each.model_nodes for each in workflow.family) else None


def model_issues(workflow: Workflow, environment: Environment, *, to_run: bool) -> list[Issue]:
    """With `to_run`, also what only this machine lacks, such as a key."""
    issues: dict[str, Issue] = {}
    for owner in workflow.family:
        for node, kind in owner.model_nodes:
            try:
                _check_model(kind, node, environment, to_run, _has_cost_budget(workflow, owner, node))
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


def _has_cost_budget(root: Workflow, owner: Workflow, node: Node) -> bool:
    around = [each for each in owner.nodes.values() if node.at[: len(each.at)] == each.at]
    return any(_fixed(each.budget).cost is not None for each in (root, owner, *around))  # type: ignore[attr-defined]


def _fixed(budget: Tunable[Spending] | None) -> Budget:
    return (budget and budget.fixed and budget.fixed.budget) or Budget()


class _Estimator:
    def __init__(self, environment: Environment) -> None:
        self._config = environment.config
        self._known: dict[Workflow, Estimate] = {}

    def workflow(self, workflow: Workflow) -> Estimate:
        if workflow not in self._known:
            blocks = self._block(workflow.body.steps) + self._block(workflow.body.cleanup)
            self._known[workflow] = blocks.within(workflow.budget)
        return self._known[workflow]

    def _block(self, block: Block | None) -> Estimate:
        return sum(map(self._node, block.nodes if block else ()), Estimate())

    def _node(self, node: Node) -> Estimate:
        once = sum(self._parts(node), Estimate())
        if node.for_each:
            items = node.for_each.written
            once = once.times(len(items)) if isinstance(items, list) else once.times(_ITEMS_ASSUMED, is_guess=True)
        return once.within(node.budget)

    def _parts(self, node: Node) -> Iterator[Estimate]:
        inside = sum(map(self._block, node.body_blocks()), Estimate())
        if isinstance(node.body, Loop):
            rounds = node.body.rounds.fixed
            inside = inside.times(rounds.max_iterations if rounds else _ITEMS_ASSUMED, is_guess=rounds is None)
        yield from (inside, self._block(node.handler))
        for each in node.with_unwritten():
            if isinstance(each.body, Call):
                yield self.workflow(each.body.workflow)
            elif isinstance(each.body, Action) and issubclass(kind := each.body.kind, ModelStep):
                name = each.model_name
                unknown = Usage(cost=None, turns=1)
                yield Estimate(kind.estimate(each.written, find_model(self._config, name)) if name else unknown)
