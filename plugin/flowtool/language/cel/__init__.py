"""The expression language: CEL over JSON values."""

from flowtool.language.cel.budget import Budget
from flowtool.language.cel.errors import ExpressionError
from flowtool.language.cel.expression import EVALUATOR, Expression, compile_expression
from flowtool.language.cel.functions import FUNCTIONS, Function
from flowtool.language.cel.kinds import TYPE_NAMES
from flowtool.language.cel.members import Members

__all__ = [
    "EVALUATOR",
    "FUNCTIONS",
    "TYPE_NAMES",
    "Budget",
    "Expression",
    "ExpressionError",
    "Function",
    "Members",
    "compile_expression",
]
