"""The workflow files of a project and its user. An edit counts from the next look."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from flowtool.errors import FlowError
from flowtool.language.settings.config import Config
from flowtool.language.text.issues import Invalid, Issue, choices
from flowtool.language.text.source import Source, read_text, tool_name
from flowtool.runtime.environment import Environment
from flowtool.runtime.places import stamp
from flowtool.runtime.powers.confinement import fixed_refusal
from flowtool.step import ToolInfo

if TYPE_CHECKING:
    from flowtool.language.model import Workflow

SUFFIXES = (".yaml", ".yml", ".json")
_TEST_SUFFIXES = tuple(".test" + suffix for suffix in SUFFIXES)
_VERBS = ("catalog", "compose", "start", "status", "answer", "read", "control", "schedule")
_RESERVED = [f"workflow_{verb}" for verb in _VERBS]
_LONGEST_NAME = 40

Stamps = dict[str, tuple[str, tuple[int, ...]]]
"""For each name that a workflow depends on, its own too, the file and that file's stamp."""


KnownTools = Callable[[str], Mapping[str, ToolInfo] | None]


def _no_tools(server: str) -> None:
    return None


@dataclass(frozen=True)
class _Loaded:
    config: Config
    stamps: Stamps
    outcome: "Workflow | Invalid"
    depth: int = 0
    """How many callers it had when it was found broken."""


class Library:
    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._places = environment.places
        self._folder_stamps: object = None
        self._files: dict[str, str] = {}
        self._loaded: dict[str, _Loaded] = {}
        self.clashes: dict[str, str] = {}
        """Files that lost their name to another in the same folder."""

    def files(self) -> dict[str, str]:
        """Each name's file. The first folder to have a name wins."""
        folders = self._environment.config.workflow_dirs
        stamps = [(folder, stamp(folder)) for folder in folders]
        if stamps != self._folder_stamps:
            files: dict[str, str] = {}
            clashes: dict[str, str] = {}
            for folder in folders:
                here: dict[str, str] = {}
                for path in _workflow_files(folder):
                    if (first := here.setdefault(tool_name(Path(path).stem), path)) != path:
                        clashes[path] = first
                files |= {name: path for name, path in here.items() if name not in files}
            self._files, self.clashes, self._folder_stamps = files, clashes, stamps
        return self._files

    def is_current(self, stamps: Stamps, files: dict[str, str] | None = None) -> bool:
        """Whoever asks about many gives `files`, to spare a look at the folders for each."""
        files = files or self.files()
        return all(files.get(name, "") == path and stamp(path) == then for name, (path, then) in stamps.items())

    def cached(self, name: str) -> "Workflow | None":
        loaded = self._current(tool_name(name))
        return None if loaded is None or isinstance(loaded.outcome, Invalid) else loaded.outcome

    def get(self, name: str) -> "Workflow":
        """Raises `Invalid` for a broken file."""
        if tool_name(name) not in self.files():  # quoted as it was given, so that a mask can find it
            raise self._unknown(name)
        return self._get(tool_name(name), (), {})

    def stamps(self, name: str) -> Stamps:
        """Of the files that the last `get` read."""
        return self._loaded[name].stamps

    def check(self, path: Path) -> "Workflow":
        """Any file, in a workflow folder or not."""
        return self._build(self.source(tool_name(path.stem), path), (), {})

    def build(self, source: Source, known_tools: KnownTools = _no_tools) -> "Workflow":
        """A text that is in no file, or one to check again with its servers' tools."""
        return self._build(source, (), {}, known_tools)

    def clash(self, path: str) -> Issue:
        winner = Path(self.clashes[path])
        message = f"its name, `{tool_name(winner.stem)}`, is taken by {winner.name}: rename one of them"
        return Issue("repeated_name", message, file=self._places.show(Path(path)))

    def _unknown(self, name: str) -> FlowError:
        return FlowError("unknown_workflow", f"there is no workflow `{name}`. {choices(name, self.files())}")

    def _current(self, name: str) -> _Loaded | None:
        loaded = self._loaded.get(name)
        is_current = loaded and loaded.config is self._environment.config and self.is_current(loaded.stamps)
        return loaded if is_current else None

    def _get(self, name: str, callers: tuple[str, ...], depends: Stamps) -> "Workflow":
        path = self.files().get(name, "")
        depends.setdefault(name, (path, stamp(path)))
        if not path:
            raise self._unknown(name)
        if name in callers:
            circle = " → ".join((*callers[callers.index(name) :], name))
            raise FlowError("cycle", f"workflows can't call each other in a circle: {circle}")
        if len(callers) > (most := self._environment.config.limits.child_depth):
            raise FlowError("too_deep", f"workflows may call each other {most} deep at most (limits.child_depth)")
        loaded = self._current(name)
        # Why a workflow is broken can depend on who calls it, so only a caller at least as deep takes that on trust.
        if loaded is None or (
            isinstance(loaded.outcome, Invalid) and len(callers) < max(1, loaded.depth) and len(loaded.stamps) > 1
        ):
            config, stamps = self._environment.config, {name: (path, stamp(path))}
            try:
                loaded = _Loaded(config, stamps, self._build(self.source(name, Path(path)), callers, stamps))
            except Invalid as invalid:
                loaded = _Loaded(config, stamps, invalid, len(callers))
            self._loaded[name] = loaded
        depends |= loaded.stamps
        if isinstance(loaded.outcome, Invalid):
            raise Invalid(loaded.outcome.issues)
        return loaded.outcome

    def source(self, name: str, path: Path) -> Source:
        shown = self._places.show(path).encode(errors="replace").decode()
        if problem := name_problem(name):
            raise Invalid([Issue("bad_name", f"{problem}: rename the file", file=shown)])
        return Source(name, shown, str(path.parent), read_text(path, shown, self._environment.config.limits.file_bytes))

    def _build(
        self, source: Source, callers: tuple[str, ...], depends: Stamps, known_tools: KnownTools = _no_tools
    ) -> "Workflow":
        from flowtool.language.compiling.build import Setting, build_workflow

        def find(child: str) -> "Workflow":
            return self._get(tool_name(child), (*callers, source.name), depends)

        config = self._environment.config
        refusal = partial(fixed_refusal, places=self._places, config=config)
        setting = Setting(config.limits, config.servers, find, config.is_stand_in, refusal, known_tools, config.agents)
        return build_workflow(source, setting)


def name_problem(name: str) -> str | None:
    if name in _RESERVED:
        return f"`{name}` is the name of one of flowtool's own tools"
    if len(name) > _LONGEST_NAME:
        return f"the name is over {_LONGEST_NAME} characters long, which some hosts refuse"
    return None if name.strip("_") else "the name has no ASCII letter or digit to name a tool by"


def _workflow_files(folder: Path) -> list[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        found = [
            entry
            for entry in entries
            if entry.name.lower().endswith(SUFFIXES)
            and not entry.name.lower().endswith(_TEST_SUFFIXES)
            and not entry.name.startswith(".")
            and not entry.is_dir()
        ]
        found.sort(key=lambda each: (Path(each.name).stem, SUFFIXES.index(Path(each.name).suffix.lower())))
        return [entry.path for entry in found]
    return []
