"""A person's edits of workflow files. They need no consent, replace only what was read, and keep what they replace."""

import asyncio
import re
import time
from collections.abc import Sequence
from difflib import unified_diff
from pathlib import Path
from typing import NamedTuple

from flowtool.errors import FlowError
from flowtool.language.settings.limits import Limits
from flowtool.language.text.issues import Invalid, Issue, choices
from flowtool.language.text.source import Source, tool_name
from flowtool.runtime.storage.overview import Overview
from flowtool.service.authoring import saving
from flowtool.service.authoring.checking import check_with_tools
from flowtool.service.authoring.mending import mended, quoted
from flowtool.service.graph import Graph, graph_of
from flowtool.service.library import name_problem
from flowtool.service.replies import Reply
from flowtool.service.service import Service
from flowtool.service.writing import write_whole
from flowtool.values import clip, encode


class File(NamedTuple):
    name: str
    path: Path
    shown: str
    text: str | None
    """None if there is no such file yet."""

    @property
    def version(self) -> str | None:
        return None if self.text is None else saving.version_of(self.text)


class Editor:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._store = service.runs.store
        self._redact = service.environment.secrets.redact

    def file(self, name: str) -> File:
        return File(name, self._path(name), self._shown(name), saving.current_text(self._service, name))

    def existing(self, name: str) -> File:
        if name not in (files := self._service.library.files()):
            raise FlowError("unknown_workflow", f"there is no workflow `{clip(name, 80)}`. {choices(name, files)}")
        return self.file(name)

    def versions(self, name: str) -> Sequence[tuple[str, float]]:
        """Newest first, each with when it was kept."""
        return self._store.shelf.versions(name)

    def deleted(self) -> list[str]:
        """The names that have versions but no file."""
        files = self._service.library.files()
        return [name for name in Overview(self._store.database).names_with_versions() if name not in files]

    def old_text(self, name: str, version: str) -> str:
        if (text := self._store.shelf.version_text(name, version)) is None:
            raise FlowError("unknown_version", f"`{clip(name, 80)}` has no version `{clip(version, 40)}`")
        return text

    def changes(self, old: str, new: str) -> str:
        """A unified diff, less its two lines of file names. Masked first, as it takes a secret's lines apart."""
        lines = unified_diff(self._redact(old).splitlines(), self._redact(new).splitlines(), lineterm="")
        return "\n".join(list(lines)[2:])

    async def check(self, name: str, text: str) -> tuple[list[Reply], Graph | None]:
        """The issues, as marks in the text. A text with errors has no graph."""
        service, graph = self._service, None
        source = Source(name, self._shown(name), str(self._path(name).parent), text)
        try:
            service.environment.refresh()
            self._require_size(text)
            workflow = await asyncio.to_thread(service.library.build, source)
        except Invalid as invalid:
            issues = list(invalid.issues)
        else:
            issues, graph = await check_with_tools(service, workflow), graph_of(workflow, self._redact)
        lacks_quotes = any(map(_asks_for_quotes, issues)) and text != await asyncio.to_thread(
            quoted, text, self._limits
        )
        return [self._mark(each, source.file, lacks_quotes) for each in issues], graph

    async def repair(self, text: str, patch: str) -> str:
        """`patch` is a mark's `repair`."""
        return await asyncio.to_thread(mended, text, patch, self._limits)

    def save(self, name: str, text: str, base: str | None) -> File:
        """`base` is the version that was edited, or None for a new file. A text with issues is saved too."""
        self._require_size(text)
        old = self._keep(name, base)
        if old.text is None:
            _require_name(name)
        elif "\r\n" in old.text:  # a browser's editor knows one kind of line end
            text = re.sub(r"\r?\n", "\r\n", text)
        with self._store.transaction():  # the write lock keeps another process's save from coming between
            self._unchanged(name, base)
            write_whole(old.path.resolve(), text)  # a link stays a link
            self._store.shelf.keep_version(name, saving.version_of(text), text, time.time())
        return old._replace(text=text)

    def delete(self, name: str, base: str) -> None:
        self.existing(name)
        self._keep(name, base)
        with self._store.transaction():
            file = self._unchanged(name, base)
            try:
                file.path.unlink()
            except OSError as error:
                raise FlowError("file_error", f"{file.shown} can't be deleted: {error.strerror}") from None

    @property
    def _limits(self) -> Limits:
        return self._service.environment.config.limits

    def _mark(self, issue: Issue, own_file: str, lacks_quotes: bool) -> Reply:
        if issue.file not in ("", own_file):
            return {"message": self._redact(str(issue)), "line": 1, "column": 1, "warning": issue.warning}
        mark = {
            "message": self._redact(issue.message),
            "line": issue.line,
            "column": issue.column,
            "warning": issue.warning,
        }
        # Every repair begins by adding the missing quotes, so the empty one does just that.
        has_repair = issue.repair or (lacks_quotes and _asks_for_quotes(issue))
        patch = encode(issue.repair or []).decode()
        return mark | {"repair": patch} if has_repair and self._redact(patch) == patch else mark

    def _path(self, name: str) -> Path:
        """Where the workflow is, in any folder, or else where a new one goes."""
        return Path(self._service.library.files().get(name) or saving.destination(self._service, tool_name(name)))

    def _shown(self, name: str) -> str:
        return self._service.places.show(self._path(name))

    def _keep(self, name: str, base: str | None) -> File:
        file = self._unchanged(name, base)
        if file.text is not None:
            with self._store.transaction(sync=True):
                self._store.shelf.keep_version(name, saving.version_of(file.text), file.text, time.time())
        return file

    def _unchanged(self, name: str, base: str | None) -> File:
        file = self.file(name)
        if file.version == base:
            return file
        if base is None:
            raise FlowError("conflict", f"{file.shown} exists already: choose another name")
        fate = "been deleted" if file.text is None else "changed on disk"
        raise FlowError("conflict", f"{file.shown} has {fate} since you opened it, so it was left as it is")

    def _require_size(self, text: str) -> None:
        if len(text.encode()) > (most := self._limits.file_bytes):
            raise Invalid([Issue("too_large", f"the text is larger than {most:,} bytes (limits.file_bytes)")])


def _asks_for_quotes(issue: Issue) -> bool:
    return issue.code == "bad_yaml" and "quotes" in issue.message


def _require_name(name: str) -> None:
    if name != tool_name(name):
        raise FlowError("bad_name", f"a name has lower-case letters, digits and `_`, as in `{tool_name(name)[:40]}`")
    if problem := name_problem(name):
        raise FlowError("bad_name", problem)
