"""Follows the shapes of values through a workflow, from its inputs to its result."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from flowtool.language.cel import tree
from flowtool.language.check.fields import StepShape
from flowtool.language.check.findings import Findings
from flowtool.language.check.fitting import Fitting
from flowtool.language.check.inference import Inference, Scope
from flowtool.language.check.shapes import (
    ANY,
    MAP,
    NULL,
    NUMBER,
    TEXT,
    Shape,
    list_of,
    map_of,
    of_literal,
    of_schema,
    record,
    union,
)
from flowtool.language.compiling.references import fields_of
from flowtool.language.model import Action, Block, Branch, Call, Group, Loop, Node, Stop, Workflow
from flowtool.language.template import Site, Template
from flowtool.language.text.source import Reading
from flowtool.step import Outline, Step
from flowtool.values import Json, Location

_ERROR = record({"code": TEXT, "message": TEXT})
_STEP_FIELDS = {
    "text": TEXT,
    "lines": list_of(TEXT),
    "path": TEXT,
    "status": Shape(TEXT.kinds, values=("succeeded", "failed", "skipped")),
    "error": _ERROR,
    "failures": list_of(record({"index": NUMBER, "error": _ERROR})),
}
_PARSED = {"csv": list_of(map_of(TEXT)), "jsonl": list_of(ANY), "toml": MAP, "xml": MAP, "text": TEXT}
# The linker checks the names under these.
_TEXTS = dict.fromkeys(("secrets", "run", "workflow", "project"), map_of(TEXT))
_HANDLING = {"error": map_of(TEXT)}


def check_dataflow(workflow: Workflow, outlines: dict[Node, Outline], reading: Reading) -> Shape:
    """Gives the shape of the result."""
    return _Dataflow(workflow, outlines, reading).result()


class _Dataflow:
    """Goes through the file in order. Of a step further down, only the fields' names are known."""

    def __init__(self, workflow: Workflow, outlines: dict[Node, Outline], reading: Reading) -> None:
        self.workflow = workflow
        self.outlines = outlines
        self.reading = reading
        self.steps = {node.id: _step_shape(node, ANY, None) for node in workflow.nodes.values() if node.body}
        self.shapes: dict[Location, Shape] = {}
        """Of each text that holds expressions."""
        self.seen: set[int] = set()
        """The sites that have been checked, by identity."""
        self.stops: list[Shape] = []
        self.guarded = _guarded(site for node in workflow.nodes.values() for site in node.sites)
        self.guarded |= _guarded(workflow.body.result.sites if workflow.body.result else ())

    def result(self) -> Shape:
        workflow = self.workflow
        inputs = {name: of_schema(each.schema.json) for name, each in workflow.inputs.items()}
        scope = {
            "inputs": Shape(MAP.kinds, fields=inputs),
            "steps": Shape(MAP.kinds, fields=self.steps),
            "state": MAP,
            **_TEXTS,
        }
        self._infer(workflow.opening_sites, scope)
        if workflow.schedule:  # whoever sets it may give the other inputs
            fitting = self._fitting(f"`{workflow.name}`")
            fitting.check_inputs(
                workflow.schedule["inputs"], ("schedule", "inputs"), workflow.inputs, is_complete=False
            )
        result = self._group(workflow.body, (), scope)
        if workflow.output_schema is None:
            return union([result, *self.stops])
        if workflow.body.result:
            fitting = self._fitting("`output_schema`")
            fitting.check_result(workflow.body.result.written, ("result",), workflow.output_schema.json)
        return of_schema(workflow.output_schema.json)

    def _block(self, block: Block | None, scope: Scope) -> Shape:
        outputs = [self._node(node, scope) for node in block.nodes] if block else []
        return outputs[-1] if outputs else ANY

    def _node(self, node: Node, scope: Scope) -> Shape:
        if node.for_each:
            self._condition(node.when, scope)
            self._infer(node.pace.template.sites, scope)
            scope = {**scope, node.item_name: self._item(node.for_each, (*node.at, "for_each"), scope), "index": NUMBER}
        self._condition(node.filter if node.for_each else node.when, scope)
        self._infer(node.settings.template.sites, scope)
        data, is_text = self._data(node, scope)
        step = _step_shape(node, data, is_text, one_item=True)
        self._know(step)
        self._condition(node.retry_until, scope)
        self._condition(node.check, scope)
        self._infer([site for site in node.sites if site.at == (*node.at, "verify", "judge")], scope)
        # What a step leaves when it fails may be anything, but an answer is always an answer.
        is_answer = isinstance(node.body, Action) and node.body.kind.waits and node.output_schema is None
        failed = step if is_answer else replace(step, fields={**step.fields, "data": ANY}, output=ANY)
        self._know(failed)
        self._condition(node.retry_when, {**scope, **_HANDLING})
        self._infer([site for site in node.sites if id(site) not in self.seen], scope)
        handled = self._block(node.handler, {**scope, **_HANDLING})
        if node.recovers:
            step = replace(step, fields={**step.fields, "data": ANY}, output=union([step.output, handled]))
        if node.for_each:
            step = _step_shape(node, list_of(step.output), False)
        elif node.continues:
            step = failed
        self._know(step)
        return step.output

    def _know(self, step: StepShape) -> None:
        if step.node.body:  # of a step whose type is unknown, so are the fields
            self.steps[step.node.id] = step

    def _data(self, node: Node, scope: Scope) -> tuple[Shape, bool | None]:
        """The shape of one item's `data`, and whether its output is text instead."""
        data, is_text = self._body(node, scope)
        parse = node.written.get("parse")
        if node.output_schema:
            return of_schema(node.output_schema.json), False
        if parse is not None:
            return _PARSED.get(str(parse.get("format") if isinstance(parse, dict) else parse), ANY), False
        return data, is_text

    def _body(self, node: Node, scope: Scope) -> tuple[Shape, bool | None]:
        match node.body:
            case Action():
                return self._action(node, node.body, scope)
            case Group(result=result):
                return _of_block(self._group(node.body, node.at, scope), result is not None)
            case Loop(steps, until, rounds, result):
                self._infer(rounds.template.sites, scope)
                inner = {**scope, "index": NUMBER, "previous": ANY}
                output = self._result(result, node.at, self._block(steps, inner), inner)
                self._condition(until, inner)
                return _of_block(output, result is not None)
            case Branch(conditions, all=each):
                for condition in (*conditions, each):
                    self._condition(condition, scope)
                output = union([self._block(block, scope) for block in node.body_blocks()])
                return (ANY, None) if each else _of_block(output, False)
            case Call(child, inputs):
                self._infer(inputs.sites, scope)
                fitting = self._fitting(f"`{child.name}`")
                fitting.check_inputs(inputs.written, (*node.at, "inputs"), child.inputs)
                return _of_block(child.result_shape, child.output_schema is not None)
            case Stop(result, error):
                self._infer(error.sites if error else (), scope)
                self.stops.append(self._result(result, node.at, NULL, scope))
        return ANY, None

    def _action(self, node: Node, action: Action, scope: Scope) -> tuple[Shape, bool | None]:
        self._infer(action.keys.sites, scope)
        outline, written = self.outlines[node], action.keys.written
        for key, (owner, schema) in outline.wants.items():
            self._fitting(owner).check_key(written, node.at, key, schema)
        if outline.data_key:
            return self._value(written.get(outline.data_key), (*node.at, outline.data_key)), False
        if outline.data is not None:
            return of_schema(outline.data), False
        return ANY, outline.is_text or None

    def _group(self, group: Group, at: Location, scope: Scope) -> Shape:
        output = self._block(group.steps, scope)
        self._block(group.cleanup, {**scope, **_HANDLING})
        return self._result(group.result, at, output, scope)

    def _result(self, result: Template | None, at: Location, otherwise: Shape, scope: Scope) -> Shape:
        if result is None:
            return otherwise
        self._infer(result.sites, scope)
        return self._value(result.written, (*at, "result"))

    def _item(self, items: Template, at: Location, scope: Scope) -> Shape:
        if isinstance(items.written, list):
            self._infer(items.sites, scope)
            return self._value(items.written, at).item or ANY
        lone = [site for site in items.sites if site.at == at and not site.in_text]
        return self._inference(lone[0]).items(lone[0].expression.tree, scope) if lone else ANY

    def _condition(self, condition: Template | None, scope: Scope) -> None:
        for site in condition.sites if condition else ():
            if not site.in_text:
                self._inference(site).condition(site.expression.tree, {**scope, **dict.fromkeys(site.variables, ANY)})

    def _infer(self, sites: Iterable[Site], scope: Scope) -> None:
        for site in sites:
            shape = self._inference(site).shape(site.expression.tree, {**scope, **dict.fromkeys(site.variables, ANY)})
            self.shapes[site.at] = TEXT if site.in_text else MAP if isinstance(shape, StepShape) else shape

    def _inference(self, site: Site) -> Inference:
        self.seen.add(id(site))
        # Where an expression asks for a value's type, any part of it may be out of play.
        reading = self.reading.anew() if "type" in site.expression.calls else self.reading
        return Inference(Findings(site, reading), self.guarded)

    def _fitting(self, owner: str) -> Fitting:
        return Fitting(self.reading, owner, self._value)

    def _value(self, written: Json, at: Location) -> Shape:
        if isinstance(written, dict):
            return record({key: self._value(inner, (*at, key)) for key, inner in written.items()})
        if isinstance(written, list):
            return list_of(union([self._value(inner, (*at, index)) for index, inner in enumerate(written)]))
        return self.shapes.get(at, ANY) if isinstance(written, str) and "${{" in written else of_literal(written)


def _of_block(output: Shape, is_structured: bool) -> tuple[Shape, bool | None]:
    """A block that ends in text may pass on a step's unparsed output, whose `data` is anything."""
    return (output, False) if is_structured or not output.may_be("string") else (ANY, None)


def _step_shape(node: Node, data: Shape, is_text: bool | None, *, one_item: bool = False) -> StepShape:
    known = {**_STEP_FIELDS, "data": data, "rounds": list_of(data)}
    if isinstance(node.body, Action):
        known |= _outputs(node.body.kind)
    if node.output_schema or "parse" in node.written:  # they shape the last round alone
        known["rounds"] = list_of(ANY)
    fields = {name: known[name] for name in fields_of(node, one_item=one_item)}
    output = TEXT if is_text else data
    return StepShape(MAP.kinds, fields=fields, others="none", node=node, output=output, is_text=is_text)


@cache
def _outputs(kind: type[Step]) -> dict[str, Shape]:
    return {name: of_schema(schema) for name, schema in kind.outputs.items()}


def _guarded(sites: Iterable[Site]) -> set[str]:
    """The fields that `has(a.field)` or `'field' in a` ask for."""
    names: set[str] = set()
    tests = (site.expression for site in sites if "has" in site.expression.calls or " in " in site.expression.source)
    pending = [expression.tree for expression in tests]
    while pending:
        match node := pending.pop():
            case tree.Call(name="has", arguments=(argument,)):
                while access := tree.field_of(argument):
                    argument = access[0]
                    names.add(access[1])
            case tree.Chain(operators=("in",), operands=(tree.Literal(value=str(name)), _)):
                names.add(name)
        pending += tree.children(node)
    return names
