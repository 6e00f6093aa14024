"""One thing that the catalog knows."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from flowtool.service.replies import Reply

Kind: TypeAlias = Literal["workflow", "broken", "step", "server", "tool", "topic", "key", "function"]


@dataclass(frozen=True)
class Entry:
    kind: Kind
    name: str
    description: str
    usage: dict[str, str] = field(default_factory=dict)
    """What a list shows beside the description, such as the names of the inputs."""
    words: str = ""
    """More text to find it by."""
    detail: Reply = field(default_factory=dict)
    """The rest of it. That of a file is read when it is asked for."""
    hidden: bool = False
    """Only its exact name finds it."""

    @property
    def full_name(self) -> str:
        return f"{self.kind}:{self.name}"


def parameters(names: Iterable[tuple[str, bool]]) -> str:
    """From each name, and whether it is required."""
    return ", ".join(name + "?" * (not required) for name, required in names)
