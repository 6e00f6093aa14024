"""From a parsed file to the model, reporting every mistake of structure on the way."""

import re
from collections.abc import Callable
from dataclasses import replace

from pydantic import TypeAdapter

from flowtool.errors import FlowError
from flowtool.language import syntax
from flowtool.language.compiling.agent_compiler import AgentCompiler
from flowtool.language.compiling.setting import Setting
from flowtool.language.inputs import read_inputs
from flowtool.language.model import (
    Action,
    Block,
    Body,
    Branch,
    Call,
    Group,
    Loop,
    Node,
    Stop,
    Verify,
    Workflow,
)
from flowtool.language.registry import keys_schema, step_type
from flowtool.language.schemas import read_schema, respell
from flowtool.language.template import TemplateCompiler
from flowtool.language.text.issues import Invalid, pointer
from flowtool.language.text.repairs import rename
from flowtool.language.text.source import Reading, Source
from flowtool.language.text.validation import check_keys, keys_at
from flowtool.step import Step, has_expression
from flowtool.values import Json, Location, as_text

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
_LITERALS = ("true", "false", "null", "in")
_COMMON_KEYS = keys_at(syntax.Common, ())
_PACE_KEYS = ("concurrency", "rate")
_SETTING_KEYS = ("timeout", "retry", "idempotent", "parse")
_TEXTS = {"additionalProperties": {"type": "string"}}


class Compiler(AgentCompiler):
    def __init__(self, reading: Reading, setting: Setting) -> None:
        super().__init__(reading, setting)
        self.lines: dict[str, int] = {}

    def workflow(self, source: Source, written: dict[str, Json]) -> Workflow:
        check_keys(syntax.File, written, (), self.reading, expressions=True)
        self._require_fixed(written, (), "inputs", "steps", "finally", "expose", "schedule")
        env = respell(written.get("env", {}), _TEXTS, ("env",), self.reading.spellings)
        inputs = read_inputs(written.get("inputs"), self.reading)
        if schedule := _schedule(written.get("schedule")):
            at = ("schedule", "inputs")
            schedule["inputs"] = respell(schedule["inputs"], inputs.json_schema(), at, self.reading.spellings)
        workflow = Workflow(
            source=source,
            description=as_text(written.get("description", "")).strip(),
            inputs=inputs,
            body=self._group(written, ()),
            output_schema=self._schema(written, ()),
            env=TemplateCompiler(self.reading, secret_keys={("env",)}).template({"env": env}, ()),
            whole=self._tunable(syntax.Whole, written, (), "timeout", "concurrency"),
            expose=_is_on(written.get("expose", True)),
            spellings=self.reading.spellings,
            budget=self._budget(written, ()),
            state_key=self._optional(written, (), "state_key"),
            schedule=schedule,
        )
        workflow.source = replace(source, presets=self.presets)
        return workflow

    def _block(self, owner: Json, at: Location, key: str) -> Block | None:
        steps = owner.get(key)
        if not isinstance(steps, list):
            return None
        nodes: list[Node] = []
        for index, written in enumerate(steps):
            if isinstance(written, dict):
                nodes.append(self._node(written, (*at, key, index), nodes[-1] if nodes else None))
            else:
                self.reading.report("bad_value", "a step is a map with `id` and `type`", (*at, key, index))
        return Block(nodes)

    def _node(self, written: dict[str, Json], at: Location, before: Node | None) -> Node:
        outer_sites, self.sites = self.sites, []
        step_id = self._id(written, at)
        written = self._with_preset(written, at)
        common = {key: value for key, value in written.items() if key in _COMMON_KEYS}
        own = {key: value for key, value in written.items() if key not in _COMMON_KEYS}
        check_keys(syntax.Common, common, at, self.reading, expressions=True)
        self._require_fixed(written, at, "on_error", "recover", "verify", "runs_on")
        self._check_companions(written, at)
        body, own = self._body(written, own, at)
        if body is None and "type" not in written:
            self._check_untyped(written, own, at)
        retry, verify = _map(written.get("retry")), _map(written.get("verify"))
        item_name = as_text(written.get("as") or "item")
        when = self._expression(written, at, "when")
        filters = "for_each" in written and when is not None and bool(when.names & {item_name, "index"})
        needs = written.get("needs")
        if needs is None:
            needs = [before.id] if before else []
        node = Node(
            id=step_id,
            type=as_text(written.get("type")),
            title=as_text(written["title"]) if written.get("title") else None,
            at=at,
            line=self.reading.line(at),
            written=common | own,
            body=body,
            needs=list(map(as_text, needs if isinstance(needs, list) else [needs])),
            when=None if filters else when,
            filter=when if filters else None,
            for_each=self._expression(written, at, "for_each"),
            item_name=item_name,
            pace=self._tunable(syntax.Settings, written, at, *_PACE_KEYS),
            settings=self._tunable(syntax.Settings, _without_conditions(written), at, *_SETTING_KEYS),
            retry_when=self._expression(retry, (*at, "retry"), "when", "error"),
            retry_until=self._expression(retry, (*at, "retry"), "until"),
            check=self._expression(verify, (*at, "verify"), "check"),
            verify=Verify(_count(verify.get("attempts")), verify.get("on_fail")) if verify else None,
            budget=self._budget(written, at),
            output_schema=self._schema(written, at),
            continues=written.get("on_error") == "continue",
            handler=self._block(written, at, "on_error"),
            recovers=written.get("recover") is True,
        )
        self._add_judges(node, verify)
        self._add_callees(node)
        node.sites, self.sites = self.sites, outer_sites
        return node

    def _id(self, written: dict[str, Json], at: Location) -> str:
        step_id = written.get("id")
        if not isinstance(step_id, str):
            step_id = pointer(at)
        elif not _IDENTIFIER.fullmatch(step_id) or step_id in _LITERALS:
            from flowtool.language.check.keys import renamed_step

            problem = f"`{step_id}` can't be an id: use letters, digits and `_`, and start with a letter"
            repair = renamed_step(self.reading.document.value, (*at, "id"), step_id)
            self.reading.report("bad_name", problem, (*at, "id"), repair=repair)
        elif step_id in self.lines:
            problem = f"the id `{step_id}` is taken by the step on line {self.lines[step_id]}"
            self.reading.report("repeated_id", problem, (*at, "id"))
            step_id = pointer(at)
        self.lines[step_id] = self.reading.line(at)
        if len(self.lines) > self.setting.limits.steps:
            problem = f"the file has more than {self.setting.limits.steps:,} steps (limits.steps)"
            self.reading.report("too_large", problem, at)
            raise Invalid(self.reading.issues[-1:])
        return step_id

    def _check_untyped(self, written: dict[str, Json], own: dict[str, Json], at: Location) -> None:
        from flowtool.language.check.keys import on_untyped_keys

        for key, here in on_untyped_keys(own, [each for each in _COMMON_KEYS if each not in written]):
            problem = f"`{key}` is not a known key. Write `{here}`"
            self.reading.report("unknown_key", problem, (*at, key), repair=[rename((*at, key), here)])

    def _check_companions(self, written: dict[str, Json], at: Location) -> None:
        for key in ("as", *_PACE_KEYS):
            if key in written and "for_each" not in written:
                self.reading.report("misplaced_key", f"`{key}` has no effect without `for_each`", (*at, key))
        if written.get("recover") is True and not isinstance(written.get("on_error"), list):
            problem = "`recover` needs a list of steps under `on_error`"
            self.reading.report("misplaced_key", problem, (*at, "recover"))
        if has_expression(written.get("title")):
            problem = "`title` is shown as it is written: its expression is not filled in"
            self.reading.report("no_effect", problem, (*at, "title"), warning=True)
        for key in ("when", "for_each"):
            if key in written and written[key] is None:
                self.reading.report("bad_value", f"`{key}` is empty: give it an expression", (*at, key))

    def _body(self, written: dict[str, Json], own: dict[str, Json], at: Location) -> tuple[Body | None, Json]:
        """The body, and its keys as spelled where text is wanted."""
        if not isinstance(type_name := written.get("type"), str):
            return None, own
        try:
            kind = step_type(type_name)
        except FlowError as error:
            from flowtool.language.check.keys import on_type

            advice = on_type(written, at) if error.code == "unknown_type" else None
            problem = f"`{type_name}` is not a step type. {advice.text}" if advice else error.message
            self.reading.report(error.code, problem, (*at, "type"), repair=advice.repair if advice else None)
            return None, own
        if self.reading.spellings and issubclass(kind, Step):
            own = respell(own, keys_schema(kind), at, self.reading.spellings)
        check_keys(kind, own, at, self.reading, expressions=True, also_known=_COMMON_KEYS)
        if issubclass(kind, Step):
            return self._action(kind, own, at), own
        self._require_fixed(own, at, "steps", "finally", "cases", "otherwise", "workflow")
        builders: dict[str, Callable[[Json, Location], Body | None]] = {
            "group": self._group,
            "loop": self._loop,
            "branch": self._branch,
            "workflow": self._call,
            "stop": self._stop,
        }
        return builders[type_name](own, at), own

    def _action(self, kind: type[Step], own: dict[str, Json], at: Location) -> Action:
        for key in kind.schema_keys:
            if key in own and not has_expression(own[key]):
                own[key] = read_schema(own[key], (*at, key), self.reading).json
        compiler = TemplateCompiler(
            self.reading,
            secret_keys={(*at, key) for key in kind.secret_keys},
            url_keys={(*at, key) for key in kind.url_keys},
            text_keys={(*at, key) for key in kind.text_keys},
            late_keys={(*at, *each): names for where, names in kind.late_keys.items() for each in _spread(where, own)},
        )
        return Action(kind, self._noted(compiler.template(own, at)))

    def _group(self, own: dict[str, Json], at: Location) -> Group:
        steps = self._block(own, at, "steps") or Block([])
        return Group(steps, self._block(own, at, "finally"), self._optional(own, at, "result"))

    def _loop(self, own: dict[str, Json], at: Location) -> Loop:
        return Loop(
            self._block(own, at, "steps") or Block([]),
            self._expression(own, at, "until") or self._template(True, at),
            self._tunable(syntax.Rounds, own, at, "max_iterations"),
            self._optional(own, at, "result"),
        )

    def _branch(self, own: dict[str, Json], at: Location) -> Branch:
        conditions, blocks, claims = [], [], {}
        for index, case in enumerate(own["cases"] if isinstance(own.get("cases"), list) else ()):
            here = (*at, "cases", index)
            if isinstance(case, str) and "${{" in case:
                self.reading.report("bad_value", "a case is a map with `when` and `steps`", here)
            self._require_fixed(_map(case), here, "steps")
            if isinstance(case, dict) and (case.get("when") is None) == (case.get("judge") is None):
                code = "missing_key" if case.get("when") is None else "conflicting_keys"
                self.reading.report(code, "a case needs either `when` or `judge`", (*here, "when"))
            elif self._optional(_map(case), here, "judge") and case["judge"] is not None:
                claims[index] = case["judge"]
            conditions.append(self._expression(_map(case), here, "when") or self._template(True, here))
            blocks.append(self._block(_map(case), here, "steps") or Block([]))
        each = self._optional(own, at, "all")
        self._require_fixed(own, at, "model")
        if self._optional(own, at, "input") is None and claims:
            self.reading.report("missing_key", "`input` is required: it is what `judge` is about", (*at, "input"))
        elif "input" in own and not claims:
            self.reading.report("misplaced_key", "`input` has no effect without a `judge` case", (*at, "input"))
        return Branch(conditions, blocks, self._block(own, at, "otherwise"), each, claims)

    def _call(self, own: dict[str, Json], at: Location) -> Call | None:
        name = as_text(own.get("workflow") or "${{")
        if "${{" in name:
            return None
        if (child := self._child(name, (*at, "workflow"))) is None:
            return None
        given = respell(own.get("inputs", {}), child.inputs.json_schema(), (*at, "inputs"), self.reading.spellings)
        if isinstance(given, dict):
            own["inputs"] = given
        return Call(child, self._template(given, (*at, "inputs")))

    def _stop(self, own: dict[str, Json], at: Location) -> Stop:
        if "result" in own and "error" in own:
            self.reading.report("conflicting_keys", "give `result` or `error`, not both", (*at, "error"))
        return Stop(self._template(own.get("result"), (*at, "result")), self._optional(own, at, "error"))


def _spread(where: Location, own: dict[str, Json]) -> list[Location]:
    """`*`, right after a key, stands for each item of its list."""
    if where[1:2] != ("*",):
        return [where]
    items = own.get(str(where[0]))
    return [(where[0], index, *where[2:]) for index in range(len(items) if isinstance(items, list) else 0)]


def _is_on(written: Json) -> bool:
    try:
        return written if isinstance(written, bool) else TypeAdapter(bool).validate_python(written)
    except ValueError:  # reported with the file's other keys
        return True


def _count(written: Json) -> int | None:
    return int(text) if (text := as_text(written)).isdecimal() else None


def _schedule(written: Json) -> dict[str, Json] | None:
    if written is None:
        return None
    keys = {"timezone": None, "inputs": {}, **(written if isinstance(written, dict) else {"cron": written})}
    return keys | {"cron": cron if isinstance(cron := keys.get("cron"), list) else [cron]}


def _map(value: Json) -> dict[str, Json]:
    return value if isinstance(value, dict) else {}


def _without_conditions(written: dict[str, Json]) -> dict[str, Json]:
    if not isinstance(retry := written.get("retry"), dict):
        return written
    return written | {"retry": {key: value for key, value in retry.items() if key not in ("when", "until")}}
