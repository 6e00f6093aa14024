"""Works out the shape of an expression, and reports the parts of it that can never work."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

from flowtool.language import model
from flowtool.language.cel import FUNCTIONS, tree
from flowtool.language.cel.kinds import KINDS
from flowtool.language.cel.loops import TESTS
from flowtool.language.check import fields, operators
from flowtool.language.check.fields import StepShape
from flowtool.language.check.findings import Findings
from flowtool.language.check.shapes import (
    ANY,
    BOOL,
    LIST,
    MAP,
    NULL,
    NUMBER,
    TEXT,
    Shape,
    list_of,
    map_of,
    of_kinds,
    of_literal,
    record,
    union,
)

Scope: TypeAlias = Mapping[str, Shape]

_KIND_NAMES = {"int": "number", "double": "number", **{kind: kind for kind in ANY.kinds}}
_KEEP_THEIR_SHAPE = ("slice", "reverse", "sort", "distinct", "truncate", "tail")
_GIVE_TEXTS = ("split", "regex.extractAll")


@dataclass
class Inference:
    findings: Findings
    guarded: Collection[str]
    """The fields that the file tests for, and so may read where they are not known to be."""
    _lenient: bool = False

    def shape(self, node: tree.Node, scope: Scope, is_read_into: bool = False) -> Shape:
        if access := tree.field_of(node):
            return self._field(node, *access, scope, is_read_into)
        match node:
            case tree.Literal():
                return of_literal(node.value)
            case tree.Name():
                return scope.get(node.name, ANY)
            case tree.Index():
                return self._item(node, scope)
            case tree.ListOf():
                return list_of(union([self.shape(item, scope) for item in node.items]))
            case tree.MapOf():
                return self._map(node, scope)
            case tree.Unary(operator="!"):
                return self.condition(node.operand, scope)
            case tree.Unary():
                return self._negated(node.operand, scope)
            case tree.Chain():
                return self._chain(node, scope)
            case tree.Conditional():
                self.condition(node.condition, scope)
                return union([self.shape(node.then, scope), self.shape(node.otherwise, scope)])
            case tree.Call():
                return self._call(node, scope)
        assert isinstance(node, tree.Macro)
        return self._macro(node, scope)

    def condition(self, node: tree.Node, scope: Scope) -> Shape:
        self._require_bool(node, self.shape(node, scope))
        return BOOL

    def items(self, node: tree.Node, scope: Scope) -> Shape:
        """The shape of each item of a `for_each`."""
        shape = self.shape(node, scope)
        if not self._warns_of_last_round(node, shape, scope) and not shape.may_be("list"):
            is_step = isinstance(shape, StepShape) or (tree.path_of(node) or ())[::2] == ("steps", "text")
            hint = "the step's `data` or `lines`" if is_step else "keys() or values()" if shape.is_a("map") else ""
            message = f"`for_each` needs a list, but {self.findings.shown(node)} is {shape}"
            self.findings.report("not_a_list", message + (f": use {hint}" if hint else ""), node)
        return shape.item or ANY

    def _require_bool(self, node: tree.Node, shape: Shape) -> None:
        if not shape.may_be("bool"):
            test = "x != ''" if shape.is_a("string") else "x != 0" if shape.is_a("number") else "size(x) > 0"
            test = "x.status == 'succeeded'" if isinstance(shape, StepShape) else test
            message = f"a condition is true or false, but {self.findings.shown(node)} is {shape}: write a test, as in"
            self.findings.report("not_a_condition", f"{message} {test}", node)

    def _negated(self, node: tree.Node, scope: Scope) -> Shape:
        if not (shape := self.shape(node, scope)).may_be("number"):
            hint = ": convert it with int() or double()" if shape.is_a("string") else ""
            self.findings.report(
                "wrong_type", f"`-` takes a number, but {self.findings.shown(node)} is {shape}{hint}", node
            )
        return NUMBER if shape.is_a("number") else ANY

    def _field(self, node: tree.Node, owner: tree.Node, name: str, scope: Scope, is_read_into: bool) -> Shape:
        shape = self.shape(owner, scope, is_read_into=True)
        if name in shape.fields:
            return shape.fields[name]
        if isinstance(shape, StepShape):
            fields.report_step_field(self.findings, node, shape, name, is_read_into)
        elif self._lenient or name in self.guarded or not shape.kinds:
            pass
        elif "map" not in shape.kinds:
            fields.report_not_a_map(self.findings, node, owner, shape, name)
        elif shape.others != "any":
            fields.report_unlisted_field(self.findings, node, owner, shape, name)
        return (shape.others == "any" and shape.rest) or ANY

    def _item(self, node: tree.Index, scope: Scope) -> Shape:
        shape = self.shape(node.target, scope, is_read_into=True)
        self.shape(node.index, scope)
        if not shape.may_be("list", "map"):
            message = f"{self.findings.shown(node.target)} is {shape}, so it has no items"
            self.findings.report("wrong_type", message, node.target)
        elif shape.is_a("list") and self.findings.source(node.index) == "-1":
            self.findings.report("wrong_type", "a list's items count from 0: write last() for the last one", node.index)
        return (shape.item if shape.is_a("list") else None if shape.fields else shape.is_a("map") and shape.rest) or ANY

    def _map(self, node: tree.MapOf, scope: Scope) -> Shape:
        for key in node.keys:
            self.shape(key, scope)
        values = [self.shape(value, scope) for value in node.values]
        names = [key.value for key in node.keys if isinstance(key, tree.Literal) and isinstance(key.value, str)]
        return record(dict(zip(names, values, strict=True))) if len(names) == len(values) else MAP

    def _chain(self, node: tree.Chain, scope: Scope) -> Shape:
        operands = [(each, self.shape(each, scope)) for each in node.operands]
        if node.operators[0] == "||" and not operands[-1][1].may_be("bool"):
            return self._report_fallback(node, operands[0][1])
        if node.operators[0] in ("&&", "||"):
            for operand in operands:
                self._require_bool(*operand)
            return BOOL
        left = operands[0]
        for symbol, right in zip(node.operators, operands[1:], strict=True):
            shape = operators.apply(self.findings, scope["steps"], symbol, left, right)
            left = tree.Node(node.operands[0].start, right[0].end), shape
        return left[1]

    def _report_fallback(self, node: tree.Chain, first: Shape) -> Shape:
        *tried, last = map(self.findings.source, node.operands)
        for each in reversed(tried):
            last = f"default({each}, {last})"
        is_certain = all(map(tree.path_of, node.operands[:-1])) and not first.is_a("bool")
        advice = f"write {last}" if is_certain else "write default(x, fallback), or test ? a : b"
        message = f"`||` joins conditions, and gives no fallback: {advice}"
        self.findings.report("wrong_type", message, node, last if is_certain else None)
        return ANY

    def _call(self, node: tree.Call, scope: Scope) -> Shape:
        if node.name in ("has", "default"):
            lenient, self._lenient = self._lenient, True
            first = self.shape(node.arguments[0], scope)
            self._lenient = lenient
            return BOOL if node.name == "has" else union([first, self.shape(node.arguments[1], scope)])
        function = FUNCTIONS[node.name]
        shapes = [self.shape(argument, scope) for argument in node.arguments]
        for argument, shape, accepted in zip(node.arguments, shapes, function.accepts, strict=False):
            kinds = _kinds_of(accepted)
            wants_list = "list" in kinds and kinds != ANY.kinds and not (shape.is_a("string") and "string" in kinds)
            if not (wants_list and self._warns_of_last_round(argument, shape, scope)) and not shape.may_be(*kinds):
                message = f"{function.signature} can't take {self.findings.shown(argument)}, which is {shape}"
                self.findings.report("wrong_type", message, argument)
                return ANY
        if node.name == "sum" and (shapes[0].item or ANY).is_a("string"):
            message = f"sum() takes numbers, but each item of {self.findings.shown(node.arguments[0])} is text"
            self.findings.report("wrong_type", f"{message}: convert them with int() or double()", node.arguments[0])
        return _result(node.name, shapes[0] if shapes else NULL)

    def _macro(self, node: tree.Macro, scope: Scope) -> Shape:
        target = self.shape(node.target, scope)
        if node.name == "cel.bind":
            return self.shape(node.body[0], {**scope, node.variables[0]: target})
        if not self._warns_of_last_round(node.target, target, scope) and not target.may_be("list", "map"):
            message = f"{node.name}() goes through a list or a map, but {self.findings.shown(node.target)} is {target}"
            self.findings.report("wrong_type", message, node.target)
        elif isinstance(target, StepShape):
            message = f"{node.name}() would go through the names of the step's fields: use its `data` or `lines`"
            self.findings.report("wrong_type", message, node.target, warning=True)
        pair = (NUMBER, target.item or ANY) if target.is_a("list") else (ANY, ANY)
        if target.is_a("map") and len(node.variables) == 2 and not target.fields:
            pair = ANY, target.rest or ANY
        inner = {**scope, **dict(zip(node.variables[::-1], pair[::-1], strict=False))}
        tests = node.body if node.name in TESTS else node.body[:-1]
        for test in tests:
            self.condition(test, inner)
        value = NULL if node.name in TESTS else self.shape(node.body[-1], inner)
        results = {
            "filter": list_of(pair[1]),
            "sortBy": list_of(pair[1]),
            "groupBy": map_of(list_of(pair[1])),
            "map": list_of(value),
            "transformList": list_of(value),
            "transformMap": map_of(value),
        }
        return results.get(node.name) or _returned(node.name)

    def _warns_of_last_round(self, node: tree.Node, shape: Shape, scope: Scope) -> bool:
        path = tree.path_of(node) or ()
        step = scope["steps"].fields.get(path[1]) if len(path) == 3 and path[::2] == ("steps", "data") else None
        if not isinstance(step, StepShape) or not isinstance(step.node.body, model.Loop) or step.node.for_each:
            return False
        sites = [site for each in (step.node, *step.node.inner_nodes()) for site in each.sites]
        if shape.may_be("list") and any(("previous",) in site.expression.references for site in sites):
            return False  # each round builds on the one before
        message = f"`steps.{path[1]}.data` is the last round's output; `steps.{path[1]}.rounds` lists every round's"
        self.findings.report("last_round", message, self.findings.word(node), warning=True)
        return True


@cache
def _kinds_of(types: frozenset[type]) -> frozenset[str]:
    return frozenset(_KIND_NAMES[KINDS[each]] for each in types if KINDS[each] in _KIND_NAMES)


@cache
def _returned(name: str) -> Shape:
    """Bytes and times are text once they are stored, so nothing is said of them."""
    kinds = [_KIND_NAMES.get(kind) for kind in FUNCTIONS[name].returns.split("|")]
    return ANY if None in kinds else of_kinds(filter(None, kinds))


def _result(name: str, first: Shape) -> Shape:
    if name in _KEEP_THEIR_SHAPE and first.is_a("list"):
        return first
    if name in _KEEP_THEIR_SHAPE and first.is_a("string"):
        return TEXT
    if name in ("first", "last"):
        return first.item or ANY
    if name == "values":
        return list_of(first.map_value()) if first.is_a("map") and not isinstance(first, StepShape) else LIST
    return list_of(TEXT) if name in _GIVE_TEXTS else _returned(name)
