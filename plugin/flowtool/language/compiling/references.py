"""What each expression may see, and the order between steps that follows from what it reads."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise, zip_longest

from flowtool.language.cel import TYPE_NAMES
from flowtool.language.check.findings import Findings
from flowtool.language.check.names import occurrences, report_member, report_name
from flowtool.language.model import Action, Block, Loop, Node, Workflow
from flowtool.language.template import Site
from flowtool.language.text.issues import choices
from flowtool.language.text.repairs import put, texts
from flowtool.language.text.source import Reading
from flowtool.step.spelling import misspelling
from flowtool.values import Location

STEP_FIELDS = ("data", "text", "lines", "path", "status", "error")
_FIXED_FIELDS = {
    "run": ("id", "dir"),
    "workflow": ("dir",),
    "project": ("dir",),
    "error": ("code", "message", "step"),
}
_GLOBALS = ("inputs", "steps", "state", "secrets", "run", "workflow", "project")
_ONCE_FOR_ALL_ITEMS = ("for_each", "concurrency", "rate", "budget")


@dataclass(frozen=True)
class _Rung:
    """One level of nesting: a step, and which of its owner's blocks holds it."""

    block: int
    node: Node


@dataclass(frozen=True)
class _Viewpoint:
    """Where an expression is evaluated."""

    rungs: tuple[_Rung, ...]
    variables: tuple[str, ...]
    blocks_done: int = 0
    """How many of the innermost step's own blocks have run by then."""
    sees_itself: bool = False


def link(workflow: Workflow, reading: Reading) -> None:
    """Check every reference, and add to each step's `needs` the siblings that it reads."""
    _Linker(workflow, reading).link()


def fields_of(node: Node, *, one_item: bool = False) -> list[str]:
    if node.for_each and not one_item:
        return [*STEP_FIELDS, "failures"]
    if isinstance(node.body, Action):
        return [*STEP_FIELDS, *node.body.kind.outputs]
    return [*STEP_FIELDS, "rounds"] if isinstance(node.body, Loop) else list(STEP_FIELDS)


class _Linker:
    def __init__(self, workflow: Workflow, reading: Reading) -> None:
        self.workflow = workflow
        self.reading = reading
        self.homes: dict[str, tuple[_Rung, ...]] = {}
        self.blocks: list[Block] = []
        self.expressions: list[tuple[Site, _Viewpoint]] = []

    def link(self) -> None:
        body = self.workflow.body
        self._survey(body.steps, 0, (), ())
        self._survey(body.cleanup, 1, (), ("error",))
        for site in self.workflow.opening_sites:
            self.expressions.append((site, _Viewpoint((), ())))
        for site in body.result.sites if body.result else ():
            self.expressions.append((site, _Viewpoint((), (), blocks_done=2)))
        for block in self.blocks:
            self._check_needs(block)
        for site, viewpoint in self.expressions:
            for reference in site.expression.references:
                self._check(reference, site, viewpoint)
        for block in self.blocks:
            self._check_order(block)

    def _survey(self, block: Block | None, number: int, outer: tuple[_Rung, ...], names: tuple[str, ...]) -> None:
        if block is None:
            return
        self.blocks.append(block)
        for node in block.nodes:
            rungs = self.homes[node.id] = (*outer, _Rung(number, node))
            each = (*names, node.item_name, "index") if node.for_each else names
            inner = (*each, "index", "previous") if isinstance(node.body, Loop) else each
            if node.for_each and (
                node.item_name in (*_GLOBALS, *TYPE_NAMES, "index") or not node.item_name.isidentifier()
            ):
                problem = f"`{node.item_name}` can't name the item: pick a word such as `row`"
                self.reading.report("bad_name", problem, (*node.at, "as"))
            blocks = node.body_blocks()
            for index, inside in enumerate(blocks):
                is_cleanup = node.type == "group" and index == 1
                self._survey(inside, index, rungs, (*inner, "error") if is_cleanup else inner)
            self._survey(node.handler, len(blocks), rungs, (*each, "error"))
            for site in node.sites:
                key = site.at[len(node.at) :]
                if key[0] in _ONCE_FOR_ALL_ITEMS or (key[0] == "when" and node.when):
                    viewpoint = _Viewpoint(rungs, names)
                elif key[0] == "verify" or key[:2] in (("retry", "when"), ("retry", "until")):
                    done = 0 if isinstance(node.body, Loop) else len(blocks)
                    viewpoint = _Viewpoint(rungs, each, done, sees_itself=True)
                elif key[0] in ("result", "until") and blocks:
                    viewpoint = _Viewpoint(rungs, inner, len(blocks))
                else:
                    viewpoint = _Viewpoint(rungs, each)
                self.expressions.append((site, viewpoint))

    def _check_needs(self, block: Block) -> None:
        siblings = {node.id: node for node in block.nodes}
        for node in block.nodes:
            for index, need in enumerate(node.needs):
                if need not in siblings and need not in self._unread_ids:
                    self._report_need(node, index, siblings)
            node.needs = [need for need in node.needs if need in siblings]

    def _report_need(self, node: Node, index: int, siblings: dict[str, Node]) -> None:
        need, at = node.needs[index], (*node.at, "needs")
        at = (*at, index) if isinstance(node.written.get("needs"), list) else at
        if need in self.homes:
            problem, here = f"`needs` names `{need}`, which is not beside this step", None
            if holder := next((rung.node.id for rung in self.homes[need] if rung.node.id in siblings), None):
                problem += f" but inside `{holder}`"
        else:
            problem, here = f"`needs` names `{need}`, which is not a step", misspelling(need, siblings)
        repair = [put(at, here)] if here else None
        self.reading.report("unknown_step", f"{problem}. {choices(need, siblings)}", at, repair=repair)

    @cached_property
    def _unread_ids(self) -> set[str]:
        """Of steps under a key or a type that is reported already."""
        broken = {issue.at for issue in self.reading.issues if issue.code in ("unknown_key", "bad_value")}
        broken |= {rungs[-1].node.at for rungs in self.homes.values() if rungs[-1].node.body is None}
        ids = ((at, text) for at, text in texts(self.reading.document.value) if at[-1] == "id")
        return {text for at, text in ids if any(at[:end] in broken for end in range(len(at)))} - self.homes.keys()

    def _check_order(self, block: Block) -> None:
        siblings = {node.id: node for node in block.nodes}
        for node in block.nodes:
            node.needs = list(dict.fromkeys(node.needs))
        try:
            TopologicalSorter({node.id: node.needs for node in block.nodes}).prepare()
        except CycleError as error:
            circle = error.args[1][::-1]
            first = min((siblings[name] for name in circle), key=lambda node: node.line)
            problem = (
                f"these steps wait for each other: {' → '.join(circle)}."
                " A step waits for those it refers to and, without `needs`, for the one before it"
            )
            self.reading.report("cycle", problem, _cause(first, circle))

    def _check(self, reference: tuple[str, ...], site: Site, viewpoint: _Viewpoint) -> None:
        name, member = reference[0], reference[1] if reference[1:] else None
        local = (*viewpoint.variables, *site.variables)
        if name in local:
            if name == "error":
                self._check_member(name, member, site)
        elif name == "steps":
            self._check_step(reference, site, viewpoint)
        elif name == "inputs":
            if member and member not in self.workflow.inputs and not self._inputs_are_unread():
                problem = f"`inputs.{member}` is not declared"
                self._report_member("unknown_input", problem, reference[:2], self.workflow.inputs, site)
        elif name == "secrets":
            self._check_secret(reference, site)
        elif name == "state":
            if site.at[0] in ("state_key", "timeout", "concurrency", "budget"):
                self._report("out_of_scope", "`state` has not been read yet when this is worked out", reference, site)
        elif name in _GLOBALS:
            self._check_member(name, member, site)
        else:
            item = next((rung.node.item_name for rung in viewpoint.rungs[::-1] if rung.node.for_each), None)
            in_scope = dict.fromkeys((*local, *_GLOBALS))
            members = {"steps": self.homes.keys(), "inputs": self.workflow.inputs.keys()}
            report_name(Findings(site, self.reading), reference, in_scope, item if item in local else None, members)

    def _inputs_are_unread(self) -> bool:
        return any(issue.at == ("inputs",) for issue in self.reading.issues)

    def _check_member(self, name: str, member: str | None, site: Site) -> None:
        if member and member not in _FIXED_FIELDS[name]:
            self._report_member(
                "unknown_field", f"`{name}` has no `{member}`", (name, member), _FIXED_FIELDS[name], site
            )

    def _check_secret(self, reference: tuple[str, ...], site: Site) -> None:
        if not site.takes_secrets:
            problem = "a secret may stand only where it leaves: in a script's `env`, a request or a tool's `args`"
            self._report("misplaced_secret", problem, reference, site)
        elif len(reference) != 2 or site.expression.path != reference:
            problem = "write a secret as `${{ secrets.NAME }}`, alone or in text, under no function or operator"
            self._report("misplaced_secret", problem, reference, site)

    def _check_step(self, reference: tuple[str, ...], site: Site, viewpoint: _Viewpoint) -> None:
        if len(reference) == 1:  # a computed id may be any step above
            for name, home in self.homes.items():
                if home[-1].node.line < site.line:
                    self._reach(name, viewpoint)
            return
        name = reference[1]
        if name in self.homes:
            if obstacle := self._reach(name, viewpoint):
                self._report("out_of_scope", obstacle, reference, site)
            elif reference[2:] == ("path",) and "file" in fields_of(self.homes[name][-1].node):
                problem = f"`steps.{name}.path` holds the step's own output. Where it wrote is `steps.{name}.file`"
                self.reading.report("no_effect", problem, site.at, offset=site.offset, warning=True)
        elif name not in self._unread_ids:
            self._report_member("unknown_step", f"there is no step `{name}`", reference[:2], self.homes, site)

    def _reach(self, name: str, viewpoint: _Viewpoint) -> str | None:
        """Make the reader wait for the step, or say why it can't be read from there."""
        home = self.homes[name]
        for depth, (mine, theirs) in enumerate(zip_longest(viewpoint.rungs, home)):
            if theirs is None:  # the reader is inside the step, which has ended only for its handler
                in_handler = mine.block == len(home[-1].node.body_blocks())
                return None if in_handler else f"`{name}` holds this step, so it has no output yet"
            if mine is not None and mine.node is theirs.node:
                continue
            if obstacle := _repeat_around(name, home[depth:]):
                return obstacle
            if mine is not None and mine.block == theirs.block:
                mine.node.needs.append(theirs.node.id)
                return None
            if depth and isinstance(home[depth - 1].node.body, Loop) and mine is not None:
                return _repeat_around(name, home[depth - 1 :])
            done = viewpoint.blocks_done if mine is None else mine.block
            return None if theirs.block < done else f"`{name}` has not run when this is worked out"
        return None if viewpoint.sees_itself else f"`{name}` can't read its own output here"

    def _report(self, code: str, message: str, reference: tuple[str, ...], site: Site) -> None:
        findings = Findings(site, self.reading)
        findings.report(code, message, next(occurrences(findings, reference)))

    def _report_member(
        self, code: str, problem: str, path: tuple[str, ...], known: Collection[str], site: Site
    ) -> None:
        report_member(Findings(site, self.reading), code, problem, path, known)


def _cause(node: Node, circle: list[str]) -> Location:
    names = {("steps", name) for name in circle if name != node.id}
    for site in node.sites:
        if any(each[:2] in names for each in site.expression.references):
            return site.at
    return (*node.at, "needs")


def _repeat_around(name: str, rungs: tuple[_Rung, ...]) -> str | None:
    for outer, inner in pairwise(rungs):
        if outer.node.for_each or (isinstance(outer.node.body, Loop) and inner.block == 0):
            return (
                f"`{name}` is repeated inside `{outer.node.id}`, so it can't be read from outside."
                f" Pass it on in the block's `result`, and read `steps.{outer.node.id}.data`"
            )
    return None
