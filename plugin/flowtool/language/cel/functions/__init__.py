"""Every function and macro. Importing a module here enters its functions in the table."""

from flowtool.language.cel.functions import (  # noqa: F401
    collections,
    conversions,
    formats,
    macros,
    numbers,
    patterns,
    text,
    times,
)
from flowtool.language.cel.functions.table import FUNCTIONS, Function

NAMESPACES = frozenset(name.partition(".")[0] for name in FUNCTIONS if "." in name)

__all__ = ["FUNCTIONS", "NAMESPACES", "Function"]
