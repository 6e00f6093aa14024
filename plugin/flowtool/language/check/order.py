"""Finds steps that run too early, or never: past a gate, after a `stop`, or on a failure that ends the run."""

from collections import ChainMap
from collections.abc import Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from flowtool.language.cel import tree
from flowtool.language.check.findings import Findings
from flowtool.language.model import Action, Block, Branch, Call, Node, Stop, Workflow, walk
from flowtool.language.text.source import Reading
from flowtool.step import Outline


def check_order(workflow: Workflow, outlines: dict[Node, Outline], reading: Reading) -> None:
    order = _Order(outlines, reading)
    order.check(workflow.body.steps, ChainMap())
    if workflow.body.cleanup:
        order.check(workflow.body.cleanup, ChainMap())


class _Order:
    def __init__(self, outlines: dict[Node, Outline], reading: Reading) -> None:
        self.outlines = outlines
        self.reading = reading

    def check(self, block: Block, fatal: ChainMap[str, Node]) -> None:
        """`fatal` has the steps whose failure would keep this block from running."""
        with suppress(CycleError):  # reported by the linker
            self._check_gates(block)
        fatal = fatal.new_child({node.id: node for node in block.nodes if not node.continues})
        for node in block.nodes:
            self._check_conditions(node, fatal)
            for inner in filter(None, (*node.body_blocks(), node.handler)):
                self.check(inner, fatal.parents if inner is node.handler else fatal)

    def _check_gates(self, block: Block) -> None:
        gates = [(node, gate) for node in block.nodes if (gate := self._gate_in(node))]
        if not gates:
            return
        bits = {node.id: 1 << number for number, (node, _) in enumerate(gates)}
        ends = sum(bits[node.id] for node, _ in gates if _always_stops(node))
        needs = {node.id: node.needs for node in block.nodes}
        behind: dict[str, int] = {}
        """The gates that each step waits for, as bits."""
        for name in TopologicalSorter(needs).static_order():
            behind[name] = 0
            for need in needs[name]:
                behind[name] |= behind[need] | bits.get(need, 0)
        earlier = reported = 0
        for node in block.nodes:
            if stops := behind[node.id] & ends:
                if stops & ~reported:
                    stop = gates[(stops & -stops).bit_length() - 1][1]
                    message = f"`{node.id}` never runs: `{stop.id}` has no `when`, so it always ends the workflow first"
                    self.reading.report("unreachable", message, node.at, warning=True)
                reported |= stops
            elif (passed := earlier & ~behind[node.id]) and self._acts(node) and not self._has_bad_needs(node):
                holder, gate = gates[passed.bit_length() - 1]
                if node.id not in holder.needs:
                    message = (
                        f"`{node.id}` does not wait for the {gate.type} step `{gate.id}`, so it acts whatever"
                        f" happens there. If it should wait, add `{holder.id}` to its `needs`"
                    )
                    self.reading.report("bypassed_gate", message, (*node.at, "needs"), warning=True)
            earlier |= bits.get(node.id, 0)

    def _has_bad_needs(self, node: Node) -> bool:
        return any(issue.at[: len(node.at) + 1] == (*node.at, "needs") for issue in self.reading.issues)

    def _gate_in(self, node: Node) -> Node | None:
        nodes = (node, *node.inner_nodes())
        return next((each for each in nodes if isinstance(each.body, Stop) or _verdict(each)), None)

    def _acts(self, node: Node) -> bool:
        return any(
            isinstance(each.body, Call)
            or (
                isinstance(each.body, Action)
                and not (each.body.kind.pure or each.body.kind.waits or self.outlines[each].only_reads)
            )
            for each in walk(Block([node]))
        )

    def _check_conditions(self, node: Node, fatal: ChainMap[str, Node]) -> None:
        cases = node.body.conditions if isinstance(node.body, Branch) else []
        for site in (site for each in (node.when, node.filter, *cases) if each for site in each.sites):
            for test in _required(site.expression.tree):
                path = _failure_tested(test)
                step = fatal.get(path[1]) if path and len(path) > 2 and path[0] == "steps" else None
                if not path or not step or step.recovers or step.for_each:
                    continue
                verdict = _verdict(step)
                if path[2:] == ("status",) or (verdict and path[2:] == ("data", verdict)):
                    failure = "a rejection" if verdict else "a failure"
                    message = (
                        f"{failure} never reaches this condition, as it fails `{step.id}` and stops the steps beside"
                        f" it. Give `{step.id}` `on_error: continue` and guard the steps after it, or move this"
                        " step into its `on_error` list"
                    )
                    Findings(site, self.reading).report("unreachable", message, test, warning=not verdict)


def _always_stops(node: Node) -> bool:
    return isinstance(node.body, Stop) and node.when is None and node.for_each is None


def _verdict(node: Node) -> str | None:
    return node.body.kind.verdict if isinstance(node.body, Action) else None


def _required(test: tree.Node) -> Iterator[tree.Node]:
    """The parts of a condition that must all hold."""
    if isinstance(test, tree.Chain) and test.operators[0] == "&&":
        for operand in test.operands:
            yield from _required(operand)
    else:
        yield test


def _failure_tested(test: tree.Node) -> tree.Path | None:
    """What the test wants to be false, or `failed`."""
    match test:
        case tree.Unary(operator="!"):
            return tree.path_of(test.operand)
        case tree.Chain(operators=("==",), operands=(subject, tree.Literal(value=False | "failed"))):
            return tree.path_of(subject)
        case tree.Chain(operators=("!=",), operands=(subject, tree.Literal(value=True))):
            return tree.path_of(subject)
    return None
