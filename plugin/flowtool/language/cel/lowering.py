"""A tree to a Python function, by way of Python's syntax tree. No source text is made or parsed.

The quick form uses Python's own operators wherever they give CEL's answer or else raise. After any
error, the careful form runs: it calls a helper for each operation, which absorbs or words the error.
"""

import ast
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from flowtool.language.cel import fields, loops, operators, tree
from flowtool.language.cel import python as py
from flowtool.language.cel.budget import Meter
from flowtool.language.cel.functions import FUNCTIONS
from flowtool.language.cel.kinds import NUMBERS, TYPE_NAMES
from flowtool.language.cel.python import AT
from flowtool.values import clip

Program: TypeAlias = Callable[[Meter], Any]

_METER = py.load("meter")
_ORDERINGS: dict[str, ast.cmpop] = {"<": ast.Lt(), "<=": ast.LtE(), ">": ast.Gt(), ">=": ast.GtE()}
_EQUALITIES: dict[str, ast.cmpop] = {"==": ast.Eq(), "!=": ast.NotEq()}
_IDENTITIES: dict[str, ast.cmpop] = {"==": ast.Is(), "!=": ast.IsNot()}
_GIVE_BOOLS = frozenset({*_ORDERINGS, *_EQUALITIES, "in", "&&", "||"})


def lower(source: str, root: tree.Node, *, careful: bool) -> Program:
    lowering = _Lowering(source, careful)
    code = compile(ast.Expression(py.function(["meter"], lowering.value(root))), "<expression>", "eval")
    program: Program = eval(code, {"__builtins__": {}, **lowering.helpers})
    return program


def _variable(name: str) -> str:
    return f"${name}"  # can't clash with a name of ours


def _beyond_json(meter: Meter, value: bytes) -> bytes:
    meter.beyond_json = True
    return value


class _Lowering:
    def __init__(self, source: str, careful: bool) -> None:
        self.source = source
        self.careful = careful
        self.bound: frozenset[str] = frozenset()
        self.helpers: dict[str, object] = {}

    def helper(self, function: object) -> ast.expr:
        name = f"helper{id(function)}"
        self.helpers[name] = function
        return py.load(name)

    def call(self, function: object, *arguments: ast.expr) -> ast.expr:
        return py.call(self.helper(function), *arguments)

    def text(self, node: tree.Node) -> ast.expr:
        return py.constant(clip(self.source[node.start : node.end], 80))

    def value(self, node: tree.Node) -> ast.expr:
        path = tree.path_of(node)
        if path and path[0] not in self.bound and path[0] not in TYPE_NAMES:
            return py.subscript(_METER, path)
        if access := tree.field_of(node):
            target, field = access
            if self.careful or not (path and path[0] in self.bound):
                return self.call(fields.select, self.value(target), py.constant(field), self.text(target))
            return py.subscript(self.value(target), field)
        match node:
            case tree.Literal(value=bytes()):
                return self.call(_beyond_json, _METER, py.constant(node.value))
            case tree.Literal():
                return py.constant(node.value)
            case tree.Name():
                return py.load(_variable(node.name)) if node.name in self.bound else py.constant(node.name)
            case tree.Chain():
                return self.chain(node)
            case tree.Call():
                return self.function(node)
            case tree.Macro():
                return self.macro(node)
            case tree.Index(target=target):
                return self.call(fields.index, self.value(target), self.value(node.index), self.text(target))
            case tree.ListOf():
                return py.list_of(map(self.value, node.items))
            case tree.MapOf():
                return self.mapping(node)
            case tree.Unary(operator="!"):
                return ast.UnaryOp(ast.Not(), self.condition(node.operand), **AT)
            case tree.Unary():
                return self.call(operators.negate, self.value(node.operand))
        assert isinstance(node, tree.Conditional)
        return ast.IfExp(self.condition(node.condition), self.value(node.then), self.value(node.otherwise), **AT)

    def condition(self, node: tree.Node) -> ast.expr:
        if isinstance(node, tree.Chain) and node.operators[0] in _GIVE_BOOLS:
            return self.chain(node)
        return self.call(operators.truth, self.value(node))

    def mapping(self, node: tree.MapOf) -> ast.expr:
        keys, values = [*map(self.value, node.keys)], [*map(self.value, node.values)]
        texts = {key.value for key in node.keys if isinstance(key, tree.Literal) and type(key.value) is str}
        if len(texts) == len(keys):
            return ast.Dict([*keys], values, **AT)
        return self.call(operators.map_of, _METER, py.list_of(map(py.pair, keys, values)))

    def chain(self, node: tree.Chain) -> ast.expr:
        symbol = node.operators[0]
        if symbol in ("&&", "||"):
            tests = [*map(self.condition, node.operands)]
            if not self.careful:
                return ast.BoolOp(ast.Or() if symbol == "||" else ast.And(), tests, **AT)
            cases = py.list_of(py.function([], test) for test in tests)
            return self.call(operators.decide, py.constant(symbol == "||"), self.helper(operator.call), cases)
        operands = [*map(self.value, node.operands)]
        if len(operands) > 2:
            return self.call(operators.fold, _METER, py.constant(node.operators), *operands)
        quick = None if self.careful else self.comparison(symbol, *operands)
        return quick or self.call(operators.OPERATORS[symbol], _METER, *operands)

    def comparison(self, symbol: str, left: ast.expr, right: ast.expr) -> ast.expr | None:
        """Python's own comparison, where the literal on the right makes it safe."""
        if not isinstance(right, ast.Constant):
            return None
        literal = right.value
        kept = ast.NamedExpr(py.store("held"), left, **AT)  # also spares `1 is True` a SyntaxWarning
        if symbol in _EQUALITIES and operators.equals_plainly(literal):
            return py.compare(left, _EQUALITIES[symbol], right)
        if symbol in _EQUALITIES and type(literal) is bool:
            return py.compare(kept, _IDENTITIES[symbol], right)
        if symbol in _ORDERINGS and type(literal) is str:
            return py.compare(left, _ORDERINGS[symbol], right)
        if symbol in _ORDERINGS and type(literal) in NUMBERS:
            # A bool gives way to null, which Python refuses to order.
            is_bool = ast.BoolOp(
                ast.Or(),
                [
                    py.compare(kept, ast.Is(), py.constant(True)),
                    py.compare(py.load("held"), ast.Is(), py.constant(False)),
                ],
                **AT,
            )
            number = ast.IfExp(is_bool, py.constant(None), py.load("held"), **AT)
            return py.compare(number, _ORDERINGS[symbol], right)
        return None

    def function(self, node: tree.Call) -> ast.expr:
        if node.name == "has" and (access := tree.field_of(node.arguments[0])):
            return self.call(fields.has, self.value(access[0]), py.constant(access[1]))
        if node.name == "default":
            # It has to tell what is missing from other errors, as only the careful form does.
            careful, self.careful = self.careful, True
            read = py.function([], self.value(node.arguments[0]))
            self.careful = careful
            return self.call(operators.default, read, py.function([], self.value(node.arguments[1])))
        return self.call(FUNCTIONS[node.name].run, _METER, *map(self.value, node.arguments))

    def macro(self, node: tree.Macro) -> ast.expr:
        target, names = self.value(node.target), [*map(_variable, node.variables)]
        outer, self.bound = self.bound, self.bound.union(node.variables)
        conditions = node.body if node.name in loops.TESTS else node.body[:-1]
        tests = [*map(self.condition, conditions)]
        element = py.load(names[0]) if node.name in loops.TESTS else self.value(node.body[-1])
        self.bound = outer
        if node.name == "cel.bind":
            return py.call(py.function(names, element), target)

        paired = len(names) > 1
        items = self.call(loops.items_of, _METER, py.constant(node.name), target, py.constant(paired))
        if node.name in loops.SEARCHES:
            test = py.function(names, tests[0])
            if paired:
                halves = [py.subscript(py.load("pair"), half) for half in (0, 1)]
                test = py.function(["pair"], py.call(test, *halves))
            return self.call(loops.search, _METER, py.constant(loops.SEARCHES[node.name]), items, test)
        if node.name in loops.KEYED:
            element = py.list_of([py.load(names[0]), element])
        builds = py.constant(node.name not in loops.TESTS)
        results = self.call(loops.collect, _METER, builds, items, py.comprehension(element, names, tests))
        finish = loops.FINISHERS.get(node.name)
        return self.call(finish, _METER, results) if finish else results
