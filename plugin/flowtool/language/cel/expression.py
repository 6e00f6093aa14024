"""A compiled expression."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any

from flowtool.language.cel.analysis import Analysis
from flowtool.language.cel.budget import Budget, Meter
from flowtool.language.cel.errors import ExpressionError, Failure
from flowtool.language.cel.lowering import Program, lower
from flowtool.language.cel.output import as_json
from flowtool.language.cel.parser import parse
from flowtool.language.cel.tree import Call, Macro, Node, Path, path_of
from flowtool.values import Json, clip

EVALUATOR = ":evaluator"
"""Under this key, a scope may hold a function of an expression and a budget, which evaluates in its own way."""
_MOST_FIXES = 20


class Expression:
    def __init__(self, source: str, tree: Node | None = None) -> None:
        self.source = source
        self.tree = tree or parse(source)
        analysis = Analysis(self.tree)
        #: Each free variable, with the fields that follow it.
        self.references: tuple[Path, ...] = tuple(analysis.references)
        #: The reference that is the whole expression, if one is.
        self.path = path_of(self.tree) if self.references else None
        #: The function whose call is the whole expression, if one is.
        self.call = self.tree.name if isinstance(self.tree, Call | Macro) else None
        self.calls = frozenset(analysis.calls)
        self._repeats = analysis.repeats

    def __repr__(self) -> str:
        return f"Expression({self.source!r})"

    @cached_property
    def _quick(self) -> Program:
        return lower(self.source, self.tree, careful=False)

    @cached_property
    def _careful(self) -> Program:
        return lower(self.source, self.tree, careful=True)

    def evaluate(self, scope: Mapping[str, Any], budget: Budget) -> Json:
        """The result as plain JSON. It may share parts with the scope, so neither may be changed."""
        return scope[EVALUATOR](self, budget) if EVALUATOR in scope else self.compute(scope, budget)

    def compute(self, scope: Mapping[str, Any], budget: Budget) -> Json:
        meter = Meter(scope, budget, self._repeats)
        try:
            try:
                value = self._quick(meter)
            except (Failure, KeyError, TypeError):
                meter.built = 0
                value = self._careful(meter)
            return as_json(meter, value)
        except Failure as failure:
            raise _showing(self.source, failure.code, str(failure)) from None
        except RecursionError:
            raise _showing(self.source, Failure.code, "A value is nested too deeply") from None
        except UnicodeEncodeError:
            raise _showing(self.source, Failure.code, "The text holds a lone surrogate") from None


@lru_cache(maxsize=8192)
def compile_expression(source: str) -> Expression:
    try:
        return Expression(source)
    except ExpressionError as error:
        shown = _showing(source, error.code, error.message, _fully_fixed(error.fixed), error.start)
        if shown.fixed not in (None, error.fixed):  # the first mistake hid others
            shown.message += f". With all corrected: `{clip(shown.fixed or '', 200)}`"
        raise shown from None


def _fully_fixed(source: str | None) -> str | None:
    """Follow one fix after another until the source parses."""
    for _ in range(_MOST_FIXES):
        if source is None:
            break
        try:
            parse(source)
        except ExpressionError as error:
            source = error.fixed
        else:
            return source
    return None


def _showing(source: str, code: str, problem: str, fixed: str | None = None, start: int = 0) -> ExpressionError:
    shown = clip(source.strip(), 200).encode(errors="replace").decode()
    return ExpressionError(code, f"{problem}, in `{shown}`" if shown else problem, fixed, start)
