"""How large things may get. Each is a setting under `limits` in the user's config."""

from dataclasses import dataclass

MIB = 2**20
GIB = 2**30


@dataclass(frozen=True)
class Limits:
    file_bytes: int = MIB
    steps: int = 2_000
    depth: int = 32
    child_depth: int = 8
    output_bytes: int = GIB
    read_bytes: int = 256 * MIB
    state_bytes: int = 16 * MIB
    items: int = 100_000
    expression_seconds: float = 10
    expression_bytes: int = 256 * MIB
    tools: int = 40
    call_seconds: float = 45
    keep_seconds: float = 30 * 86_400
    keep_bytes: int = 5 * GIB
    keep_at_least_seconds: float = 86_400
