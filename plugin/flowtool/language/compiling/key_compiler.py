"""Compiles single keys: templates, conditions, settings, schemas and the workflows that they name."""

from typing import TypeVar

from flowtool.errors import FlowError
from flowtool.language import syntax
from flowtool.language.compiling.setting import Setting
from flowtool.language.model import Tunable, Workflow
from flowtool.language.schemas import Schema, read_schema
from flowtool.language.template import Site, Template, TemplateCompiler
from flowtool.language.text.issues import Invalid
from flowtool.language.text.source import Reading
from flowtool.step import Keys
from flowtool.values import Json, Location

K = TypeVar("K", bound=Keys)


class KeyCompiler:
    def __init__(self, reading: Reading, setting: Setting) -> None:
        self.reading = reading
        self.setting = setting
        self.sites: list[Site] = []
        """The expressions of the step in hand."""
        self.presets: dict[str, dict[str, Json]] = {}

    def _require_fixed(self, written: dict[str, Json], at: Location, *keys: str) -> None:
        for key in keys:
            if isinstance(written.get(key), str) and "${{" in written[key]:
                problem = f"`{key}` shapes the workflow, so it can't be an expression"
                self.reading.report("bad_value", problem, (*at, key))

    def _tunable(self, model: type[K], written: dict[str, Json], at: Location, *keys: str) -> Tunable[K]:
        template = self._template({key: written[key] for key in keys if key in written}, at)
        try:
            fixed = None if template.sites else model.model_validate(template.written)
        except ValueError:  # reported with the step's other keys
            fixed = None
        return Tunable(model, fixed, template)

    def _budget(self, written: dict[str, Json], at: Location) -> Tunable[syntax.Spending] | None:
        return None if written.get("budget") is None else self._tunable(syntax.Spending, written, at, "budget")

    def _schema(self, written: dict[str, Json], at: Location) -> Schema | None:
        declared = written.get("output_schema")
        return None if declared is None else read_schema(declared, (*at, "output_schema"), self.reading)

    def _template(self, written: Json, at: Location) -> Template:
        return self._noted(TemplateCompiler(self.reading).template(written, at))

    def _optional(self, owner: dict[str, Json], at: Location, key: str) -> Template | None:
        return self._template(owner[key], (*at, key)) if key in owner else None

    def _expression(self, owner: dict[str, Json], at: Location, key: str, *variables: str) -> Template | None:
        if owner.get(key) is None:
            return None
        template = TemplateCompiler(self.reading, variables=variables).expression(owner[key], (*at, key))
        if isinstance(owner[key], str) and any(site.in_text for site in template.sites):
            from flowtool.language.check.keys import as_one_expression

            problem = f"`{key}` is one expression: with text around `${{{{ }}}}` it would always be text"
            repair = as_one_expression(owner[key], template, (*at, key))
            self.reading.report("bad_expression", problem, (*at, key), repair=repair)
        return self._noted(template)

    def _noted(self, template: Template) -> Template:
        self.sites += template.sites
        return template

    def _child(self, name: str, at: Location) -> Workflow | None:
        try:
            child = self.setting.find_workflow(name)
        except FlowError as error:
            broken = isinstance(error, Invalid) and error.code != "cycle"
            problem = f"the workflow `{name}` has issues: {error.message}" if broken else error.message
            self.reading.report("broken_child" if broken else error.code, problem, at)
            return None
        if child.depth >= (most := self.setting.limits.child_depth):
            problem = f"workflows may call each other {most} deep at most (limits.child_depth)"
            self.reading.report("too_deep", problem, at)
        return child
