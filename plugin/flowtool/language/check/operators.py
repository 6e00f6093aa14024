"""The shapes that operators take and give."""

from flowtool.language.cel.tree import ListOf, Literal, Node, field_of, path_of
from flowtool.language.check.fields import StepShape
from flowtool.language.check.findings import Findings
from flowtool.language.check.shapes import ANY, BOOL, NUMBER, Shape, of_kinds, union
from flowtool.language.check.words import STATUSES
from flowtool.step.spelling import meant
from flowtool.values import listing

Operand = tuple[Node, Shape]

_ORDERINGS = ("<", "<=", ">", ">=")
_TAKES = {"+": {"number", "string", "list"}, **dict.fromkeys(_ORDERINGS, {"number", "string", "bool"})}  # noqa: RUF024


def apply(findings: Findings, steps: Shape, symbol: str, left: Operand, right: Operand) -> Shape:
    """Reports operands that can't meet, and gives the shape of the result."""
    if symbol == "in":
        _check_membership(findings, left, right)
        return BOOL
    compares = symbol in ("==", "!=", *_ORDERINGS)
    if compares and any(_is_status_against_number(findings, steps, *pair) for pair in ((left, right), (right, left))):
        return BOOL
    if symbol in ("==", "!="):
        _check_equality(findings, left, right)
        return BOOL
    kinds = [shape.kinds or ANY.kinds for _, shape in (left, right)]
    if not (common := kinds[0] & kinds[1] & _TAKES.get(symbol, NUMBER.kinds)):
        hint = ": write merge(a, b)" if symbol == "+" and left[1].is_a("map") else _conversion(left[1], right[1])
        message = f"`{symbol}` does not apply here, as {_described(findings, left, right)}{hint}"
        findings.report("wrong_type", message, left[0])
    if compares:
        return BOOL
    if not common or kinds[0] == kinds[1] == ANY.kinds:  # times and durations hide among the unknown
        return ANY
    return union([left[1], right[1]]) if left[1].is_a("list") and right[1].is_a("list") else of_kinds(common)


def _check_equality(findings: Findings, left: Operand, right: Operand) -> None:
    if left[1].kinds and not right[1].may_be(*left[1].kinds):
        message = f"these are never equal, as {_described(findings, left, right)}{_conversion(left[1], right[1])}"
        findings.report("never_equal", message, left[0])
    else:
        _check_choice(findings, left, right[0])
        _check_choice(findings, right, left[0])


def _check_choice(findings: Findings, subject: Operand, literal: Node) -> None:
    values = subject[1].values
    if values and isinstance(literal, Literal) and isinstance(literal.value, str) and literal.value not in values:
        here = meant(literal.value, values, STATUSES)
        message = f"{findings.shown(subject[0])} is never {findings.shown(literal)}. It is one of: {listing(values)}"
        findings.report("never_equal", message, literal, repr(here) if here and here.isprintable() else None)


def _check_membership(findings: Findings, part: Operand, whole: Operand) -> None:
    if not whole[1].may_be("list", "map"):
        hint = ": write text.contains(part)" if whole[1].is_a("string") else ""
        message = f"`in` looks in a list or a map, but {findings.shown(whole[0])} is {whole[1]}{hint}"
        findings.report("wrong_type", message, whole[0])
    elif whole[1].is_a("list") and part[1].kinds and not (item := whole[1].item or ANY).may_be(*part[1].kinds):
        message = f"{findings.shown(part[0])} is {part[1]}, but each item of {findings.shown(whole[0])} is {item}"
        findings.report("never_equal", message, part[0])
    elif isinstance(whole[0], ListOf):
        for literal in whole[0].items:
            _check_choice(findings, part, literal)


def _is_status_against_number(findings: Findings, steps: Shape, subject: Operand, other: Operand) -> bool:
    path = path_of(subject[0]) or ()
    if len(path) != 3 or path[::2] != ("steps", "status") or not other[1].is_a("number") or not field_of(subject[0]):
        return False
    if not isinstance(step := steps.fields.get(path[1]), StepShape):
        return False
    numbers = [name for name, shape in step.fields.items() if shape.is_a("number") and name != "data"]
    message = f"{findings.shown(subject[0])} is never a number: it is one of {listing(subject[1].values)}"
    advice = f". Write `{'` or `'.join(numbers)}`" if numbers else ""
    fix = numbers[0] if len(numbers) == 1 else None
    findings.report("never_equal", message + advice, findings.word(subject[0]), fix)
    return True


def _described(findings: Findings, *operands: Operand) -> str:
    known = [(node, shape) for node, shape in operands if shape.kinds and shape.kinds != ANY.kinds]
    return " and ".join(f"{findings.shown(node)} is {shape}" for node, shape in known)


def _conversion(one: Shape, other: Shape) -> str:
    mixes = one.is_a("string") != other.is_a("string") and not (one.kinds | other.kinds) & {"list", "map"}
    return ": convert one with string(), int(), double() or bool()" if mixes else ""
