"""Rewrites source that holds `${{ }}` so that it reads each value from the environment."""

import re
from collections.abc import Mapping

from flowtool.step import Json
from flowtool.step.pieces import Piece
from flowtool_steps.script.inlined.literals import rewrite_node, rewrite_python
from flowtool_steps.script.inlined.shell import rewrite_shell
from flowtool_steps.script.inlined.variables import HOLE, Unsure, Variables

_REWRITERS = {"bash": rewrite_shell, "sh": rewrite_shell, "python": rewrite_python, "node": rewrite_node}


def moved_to_env(pieces: list[Piece], written: Mapping[str, Json]) -> tuple[str, dict[str, str]] | None:
    """The new source and the variables to add, or None if that is not certain to be right."""
    source, given = written["run"], written.get("env", {})
    rewrite = _REWRITERS.get(str(written.get("shell", "bash")))
    expressions = [piece.text.strip() for piece in pieces if piece.is_expression]
    if not rewrite or not isinstance(given, dict) or HOLE in source or len(expressions) > 100 or len(source) > 50_000:
        return None
    holed = "".join(HOLE if piece.is_expression else source[piece.start : piece.end] for piece in pieces)
    variables = Variables(iter(expressions), {*given, *re.findall(r"\w+", holed)}, given)
    try:
        rewritten = rewrite(holed, variables)
    except Unsure:
        return None
    return None if HOLE in rewritten else (rewritten, variables.added)
