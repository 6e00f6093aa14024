"""What there is to call. It is kept on disk, so that a start need not check every file again."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from flowtool import __version__
from flowtool.errors import FlowError
from flowtool.language.settings.limits import Limits
from flowtool.language.text.issues import Invalid, Issue
from flowtool.runtime.environment import Environment
from flowtool.runtime.places import stamp
from flowtool.service.library import Library, Stamps
from flowtool.values import Json, decode, encode

if TYPE_CHECKING:
    from flowtool.language.model import Workflow

_FORMAT = 2


class Listed(msgspec.Struct):
    name: str
    file: str
    description: str = ""
    input_schema: dict[str, Json] = {}
    expose: bool = False
    issues: list[Issue] = []
    """Why it can't be called."""
    stamps: Stamps = {}
    output_schema: Json = None
    only_reads: bool = False
    """Its steps' powers, and its children's, prove that it changes nothing."""
    is_closed: bool = False
    """They prove that it reaches nothing but files."""

    @property
    def summary(self) -> str:
        return self.description or f"Runs the workflow {self.name}."


class _Saved(msgspec.Struct):
    setting: str
    workflows: list[Listed]


class Listing:
    def __init__(self, environment: Environment, library: Library) -> None:
        self._environment = environment
        self._library = library
        self._file = environment.places.state / "listing.json"
        self._saved = _Saved("", [])
        with suppress(OSError, ValueError):
            self._saved = decode(self._file.read_bytes(), type=_Saved)

    def workflows(self) -> list[Listed]:
        """Broken files too, with their issues. A broken config is one of them, and hides nothing."""
        broken, places = [], self._environment.places
        setting = repr((__version__, _FORMAT, stamp(places.project_config), stamp(places.user_config)))
        try:
            self._environment.refresh()
        except Invalid as invalid:
            broken.append(Listed("", invalid.issues[0].file, issues=list(invalid.issues)))
        library = self._library
        known = {each.name: each for each in self._saved.workflows} if setting == self._saved.setting else {}
        files = library.files()
        current = {name: each for name, each in known.items() if library.is_current(each.stamps, files)}
        listed = [current.get(name) or self._describe(name, path) for name, path in files.items()]
        self._save(_Saved(setting, [each for each in listed if not each.issues]))
        broken += [Listed("", issue.file, issues=[issue]) for issue in map(library.clash, library.clashes)]
        return listed + broken

    def _describe(self, name: str, path: str) -> Listed:
        try:
            workflow = self._library.get(name)
        except Invalid as invalid:
            return Listed(name, invalid.issues[0].file, issues=list(invalid.issues))
        except Exception as error:  # such as a plug-in's faulty check: it costs this file alone
            file = self._environment.places.show(Path(path))
            return Listed(name, file, issues=[Issue("internal_error", f"it can't be checked: {error!r}", file=file)])
        schema = workflow.inputs.json_schema()
        stamps = self._library.stamps(name)
        output, effects = workflow.output_schema and workflow.output_schema.json, _effects(workflow)
        only_reads, is_closed = effects <= {"read"}, effects <= {"read", "write", "undeclared"}
        file, description = workflow.source.file, workflow.description
        return Listed(name, file, description, schema, workflow.expose, [], stamps, output, only_reads, is_closed)

    def _save(self, saved: _Saved) -> None:
        if saved == self._saved:
            return
        self._saved = saved
        with suppress(OSError, FlowError, UnicodeError):  # it only saves time
            self._environment.places.make_state()
            (draft := self._file.with_suffix(f".{self._environment.process_id}")).write_bytes(encode(saved))
            os.replace(draft, self._file)


def with_tools(workflows: Iterable[Listed], limits: Limits) -> list[Listed]:
    """Those that have a tool of their own."""
    return [each for each in workflows if each.expose][: limits.tools]


def _effects(workflow: "Workflow") -> set[str]:
    """The kinds of power that it and its children use. A step that acts, yet needs no power, is `undeclared`."""
    from flowtool.language.footprint import footprint
    from flowtool.language.model import Action

    try:
        powers = [pair for each in workflow.family for pair in footprint(each)]
    except Exception:  # a plug-in's faulty `powers` proves nothing
        return {"step"}
    effects, declaring = {power.partition(":")[0] for _, power in powers}, {node for node, _ in powers}
    for node in (node for each in workflow.family for node in each.nodes.values() if node not in declaring):
        if isinstance(action := node.body, Action) and (
            action.remembers or not (action.kind.pure or action.kind.waits)
        ):
            effects.add("undeclared")
    return effects
