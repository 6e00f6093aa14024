"""Compiles what comes with agents and judges: a preset, and the steps that no file spells out."""

from flowtool.errors import FlowError
from flowtool.language.compiling.inner import call_node, judge_node
from flowtool.language.compiling.key_compiler import KeyCompiler
from flowtool.language.model import Action, Branch, Node
from flowtool.language.registry import step_type
from flowtool.language.text.issues import choices
from flowtool.language.text.repairs import texts
from flowtool.step import TurnTaking
from flowtool.values import Json, Location, as_text


class AgentCompiler(KeyCompiler):
    def _with_preset(self, written: dict[str, Json], at: Location) -> dict[str, Json]:
        try:
            key = getattr(step_type(as_text(written.get("type"))), "preset_key", None)
        except FlowError:  # reported with its body
            return written
        if key is None or (name := written.get(key)) is None:
            return written
        if (name := as_text(name)) not in self.setting.presets:
            problem = f"`{name}` is not among the config's `agents`. {choices(name, self.setting.presets)}"
            self.reading.report("unknown_agent", problem, (*at, key))
            return written
        self.presets[name] = dict(self.setting.presets[name])
        return self.presets[name] | written

    def _add_judges(self, node: Node, verify: dict[str, Json]) -> None:
        at, own = (*node.at, "verify"), node.written
        if isinstance(own.get("verify"), dict) and verify.get("check") is None and verify.get("judge") is None:
            self.reading.report("missing_key", "`verify` needs a `check`, a `judge` or both", at)
        for key in ("attempts", "on_fail", "model"):
            self._require_fixed(verify, at, key)
        try:
            if self._optional(verify, at, "judge") and verify["judge"] is not None:
                node.judge = judge_node(node, [verify["judge"]], model=verify.get("model"))
            if isinstance(node.body, Branch) and node.body.claims:
                claims = list(node.body.claims.values())
                node.case_judge = judge_node(node, claims, own.get("input"), own.get("model"))
        except FlowError as error:
            self.reading.report(error.code, error.message, node.at)

    def _add_callees(self, node: Node) -> None:
        if not (isinstance(node.body, Action) and issubclass(node.body.kind, TurnTaking)):
            return
        for callee in node.body.kind.callees(node.written):
            at = next((place for place, text in texts(node.written) if text == callee.name), ())
            try:
                target = self._child(callee.name, (*node.at, *at)) if callee.is_workflow else callee.name
                if target:
                    node.callees[callee] = call_node(node, target)
            except FlowError as error:
                self.reading.report(error.code, error.message, (*node.at, *at))
