"""What goes wrong in an expression."""

from collections.abc import Mapping

from flowtool.errors import FlowError
from flowtool.language.cel.kinds import describe
from flowtool.values import clip, listing


class ExpressionError(FlowError):
    """`fixed` is the whole corrected source, where the fix is certain. `start` is where the mistake is."""

    def __init__(self, code: str, message: str, fixed: str | None = None, start: int = 0) -> None:
        super().__init__(code, message)
        self.fixed = fixed
        self.start = start


class TooLarge(ExpressionError):
    def __init__(self, max_bytes: int) -> None:
        problem = f"The expression builds over {max_bytes:,} bytes (limits.expression_bytes)"
        super().__init__("expression_too_large", problem)


class Failure(Exception):
    """An error that `||`, `&&`, `all` and `exists` may absorb. A limit is never one."""

    code = "expression_error"


class Missing(Failure):
    """An absent key or item. Worded late, because `default` drops most of them."""

    code = "missing_key"

    def __str__(self) -> str:
        owner, container, key = self.args
        wanted = clip(repr(key), 60)
        if not owner:
            return f"{wanted} is not in scope"
        if isinstance(container, Mapping):
            return f"{owner} has no key {wanted} (its keys: {listing(container)})"
        if isinstance(container, list):
            hint = "; use last() for the last item" if key < 0 else ""
            return f"{owner} has no item {wanted} (its size is {len(container)}{hint})"
        return f"{owner} is {describe(container)}, so it has no {wanted}"
