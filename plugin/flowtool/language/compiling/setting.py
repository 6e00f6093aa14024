"""What a file is read against."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from flowtool.language.model import Workflow
from flowtool.language.settings.limits import Limits
from flowtool.step import ToolInfo
from flowtool.values import Json


@dataclass(frozen=True)
class Setting:
    """The `Surroundings` of a step type's checks, and what the compiler itself needs."""

    limits: Limits
    servers: Collection[str]
    find_workflow: Callable[[str], Workflow]
    stored: bool = False
    """The file of a run that has begun: it was checked then, against the config of that time."""
    path_refusal: Callable[[str, bool], str | None] = lambda path, write: None
    known_tools: Callable[[str], Mapping[str, ToolInfo] | None] = lambda server: None
    presets: Mapping[str, Mapping[str, Json]] = field(default_factory=dict)
    """The config's `agents`."""
