"""What there is to call. It is kept on disk, so that a start need not check every file again."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from flowtool import __version__
from flowtool.errors import FlowError
from flowtool.language.issues import Invalid, Issue
from flowtool.runtime.environment import Environment
from flowtool.service.library import Library, Stamps
from flowtool.values import Json, decode, encode


class Listed(msgspec.Struct):
    name: str
    file: str
    description: str = ""
    input_schema: dict[str, Json] = {}
    expose: bool = False
    issues: list[Issue] = []
    """Why it can't be called."""
    stamps: Stamps = {}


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
        broken = []
        try:
            self._environment.refresh()
        except Invalid as invalid:
            broken.append(Listed("", invalid.issues[0].file, issues=list(invalid.issues)))
        config, library = self._environment.config, self._library
        setting = repr((__version__, sorted(config.servers), config.limits, config.is_stand_in))
        known = {each.name: each for each in self._saved.workflows} if setting == self._saved.setting else {}
        listed = [
            known[name] if name in known and library.is_current(known[name].stamps) else self._describe(name, path)
            for name, path in library.files().items()
        ]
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
        return Listed(name, workflow.source.file, workflow.description, schema, workflow.expose, [], stamps)

    def _save(self, saved: _Saved) -> None:
        if saved == self._saved:
            return
        self._saved = saved
        with suppress(OSError, FlowError, UnicodeError):  # it only saves time
            self._environment.places.make_state()
            (draft := self._file.with_suffix(f".{self._environment.process_id}")).write_bytes(encode(saved))
            os.replace(draft, self._file)
