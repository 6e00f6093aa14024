"""Reads a test file, and finds all that is wrong with it."""

from collections.abc import Iterator
from contextlib import contextmanager

from flowtool.errors import FlowError
from flowtool.language.compiling.references import STEP_FIELDS, fields_of
from flowtool.language.model import Action, Node, Stop, Workflow
from flowtool.language.schemas import Schema, respell
from flowtool.language.template import Template, TemplateCompiler
from flowtool.language.text.issues import Invalid, choices
from flowtool.language.text.source import Reading
from flowtool.language.text.validation import check_keys
from flowtool.service.testing.cases import Case, Mock, Supply
from flowtool.service.testing.syntax import CaseKeys, Expect, mock_keys
from flowtool.service.testing.targets import Target, find_target, signal_targets, with_inner_steps
from flowtool.values import Json, Location

_CHECK_NAMES = (
    "result",
    "status",
    "error",
    "warnings",
    "waiting",
    "steps",
    "calls",
    "inputs",
    "run",
    "workflow",
    "project",
)
_TEXT = {"type": "string"}


def read_cases(reading: Reading, workflow: Workflow) -> list[Case]:
    """Raises `Invalid`."""
    written = reading.document.value
    if not isinstance(written, list) or not written:
        reading.report("bad_value", "a test file is a list of cases, each starting with `- name:`", ())
        written = []
    reader = _Reader(reading, workflow)
    cases = [case for number, each in enumerate(written) if (case := reader.case(each, (number,)))]
    reading.finish()
    return cases


class _Reader:
    def __init__(self, reading: Reading, workflow: Workflow) -> None:
        self.reading = reading
        self.workflow = workflow
        self.names: set[str] = set()

    def case(self, written: Json, at: Location) -> Case | None:
        keys = check_keys(CaseKeys, written, at, self.reading)
        if keys is None:
            return None
        if keys.name in self.names:
            self.reading.report("repeated_name", f"another case is named `{keys.name}`", (*at, "name"))
        self.names.add(keys.name)
        inputs = self._inputs(keys.inputs, (*at, "inputs"))
        real = list(self._real(keys, (*at, "real")))
        mocks = list(self._mocks(keys.mocks, (*at, "mocks")))
        answers = list(self._answers(keys.answers, real, (*at, "answers")))
        self._check_expect(keys.expect, (*at, "expect"))
        conditions = _one_or_more(keys.expect.check, (*at, "expect", "check"))
        checks = [(self._check(each, mocks, here), here) for each, here in conditions]
        return Case(keys.name, self.workflow, self.reading, at, inputs, mocks, answers, real, keys.expect, checks)

    @contextmanager
    def _reporting(self, at: Location, offset: int | None = None) -> Iterator[None]:
        try:
            yield
        except Invalid:  # the reading has given up
            raise
        except FlowError as error:
            self.reading.report(error.code, error.message, at, offset=offset)

    def _inputs(self, written: dict[str, Json], at: Location) -> dict[str, Json]:
        declared = self.workflow.inputs
        with self._reporting(at):
            return declared.bind(respell(written, declared.json_schema(), at, self.reading.spellings))
        return {}

    def _real(self, keys: CaseKeys, at: Location) -> Iterator[Target]:
        for name, here in _one_or_more(keys.real, at):
            with self._reporting(here):
                if name in keys.mocks:
                    raise FlowError("conflicting_keys", f"`{name}` is both mocked and real")
                yield from with_inner_steps(self.workflow, name)

    def _mocks(self, written: dict[str, Json], at: Location) -> Iterator[Supply[Mock]]:
        for name, given in written.items():
            with self._reporting(here := (*at, name)):
                target = find_target(self.workflow, name)
                body = target.node.body
                if isinstance(body, Stop):
                    raise FlowError("bad_mock", f"`{name}` is a `stop`, which has no output to mock")
                if isinstance(body, Action) and body.kind.waits:
                    problem = f"`{name}` only waits, so it takes no mock. A question's answer goes under `answers`"
                    raise FlowError("bad_mock", problem)
                each = _one_or_more(given, here)
                mocks = [(mock, place) for value, place in each if (mock := self._mock(value, target.node, place))]
                yield Supply([target], mocks, not isinstance(given, list))

    def _mock(self, written: Json, node: Node, at: Location) -> Mock | None:
        declared = node.body.kind.outputs if isinstance(node.body, Action) else {}
        added = {name: declared.get(name, {}) for name in fields_of(node, one_item=True) if name not in STEP_FIELDS}
        schema = _TEXT | {"properties": {**added, "text": _TEXT, "error": _TEXT}}
        written = respell({} if written is None else written, schema, at, self.reading.spellings)
        written = {"text": written} if isinstance(written, str) else written
        if not (keys := check_keys(mock_keys(tuple(added)), written, at, self.reading)):
            return None
        fields = {name: written[name] for name in added if name in written}
        for name, value in fields.items():
            for misfit in Schema(added[name]).misfits(value, name):
                self.reading.report("bad_mock", misfit, (*at, name))
        return Mock(keys, fields)

    def _answers(self, written: dict[str, Json], real: list[Target], at: Location) -> Iterator[Supply[Json]]:
        for name, given in written.items():
            with self._reporting(here := (*at, name)):
                is_id = name in self.workflow.nodes
                targets = ([] if is_id else signal_targets(self.workflow, name)) or [find_target(self.workflow, name)]
                node = targets[0].node
                may_ask = isinstance(node.body, Action) and (node.body.kind.waits or node in (r.node for r in real))
                if not (may_ask or (node.verify and node.verify.on_fail in (None, "review"))):
                    problem = f"the {node.type} step `{name}` asks nothing here. Its output goes under `mocks`"
                    raise FlowError("bad_answer", problem)
                yield Supply(targets, _one_or_more(given, here), not isinstance(given, list))

    def _check_expect(self, expect: Expect, at: Location) -> None:
        if expect.error and expect.error.step is not None:
            with self._reporting((*at, "error", "step")):
                find_target(self.workflow, expect.error.step)
        if expect.error and expect.status not in (None, "failed"):
            self.reading.report("conflicting_keys", "only a failed run has an `error`", (*at, "error"))
        if expect.has_result and (expect.error or expect.status not in (None, "succeeded")):
            self.reading.report("conflicting_keys", "only a run that succeeds has a `result`", (*at, "result"))

    def _check(self, written: Json, mocks: list[Supply[Mock]], at: Location) -> Template:
        check = TemplateCompiler(self.reading).expression(written, at)
        for site in check.sites:
            for name, *members in site.expression.references:
                with self._reporting(at, site.offset):
                    if name not in _CHECK_NAMES:
                        raise FlowError("unknown_name", f"`{name}` is not in scope. {choices(name, _CHECK_NAMES)}")
                    if name in ("steps", "calls") and members:
                        node = find_target(self.workflow, members[0]).node
                        if name == "calls" and not _has_calls(node, mocks):
                            problem = f"`{node.id}` is a {node.type} step, which has `calls` only when it is mocked"
                            raise FlowError("out_of_scope", problem)
        return check


def _has_calls(node: Node, mocks: list[Supply[Mock]]) -> bool:
    is_mocked = any(target.node is node for each in mocks for target in each.targets)
    return is_mocked or (isinstance(node.body, Action) and not node.body.kind.pure)


def _one_or_more(written: Json, at: Location) -> list[tuple[Json, Location]]:
    if isinstance(written, list):
        return [(each, (*at, index)) for index, each in enumerate(written)]
    return [(written, at)]
