"""The `list_files` step."""

import asyncio
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from threading import Event
from typing import ClassVar

from flowtool.step import (
    Context,
    FlowError,
    Json,
    Outline,
    Problem,
    Step,
    StepError,
    Surroundings,
    Text,
    ToolServers,
    Words,
    fixed,
    has_expression,
)
from flowtool_steps.files import file_errors, path_problems
from flowtool_steps.globs import has_wildcard, patterns_in


class ListFiles(Step):
    """Gives the sorted paths of the files that match a pattern."""

    other_names = ("glob", "find_files")
    other_keys: ClassVar[Words] = {"glob": "pattern"}

    glob: Text
    """A pattern such as `docs/**/*.{md,txt}`. Wildcards skip names that start with a dot."""

    @classmethod
    def outline(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Outline:
        return Outline({"type": "array", "items": {"type": "string"}}, only_reads=True)

    @classmethod
    def check(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Iterator[Problem]:
        glob = written.get("glob")
        if not isinstance(glob, str) or has_expression(glob):
            return
        try:
            starts = dict.fromkeys(str(start) for start, _ in patterns_in(glob))
        except StepError as error:
            yield Problem(error.code, error.message, ("glob",))
        else:
            for start in starts:
                yield from path_problems({"glob": start}, "glob", surroundings)

    @classmethod
    async def is_idempotent(cls, keys: Mapping[str, Json], tools: ToolServers) -> bool:
        return True

    @classmethod
    def powers(cls, keys: Mapping[str, Json]) -> Iterable[str]:
        glob = fixed(keys["glob"])
        with suppress(StepError):  # the checker, or the step, says what is wrong
            patterns = [] if glob is None else patterns_in(glob)
            if patterns and not any(".." in rest for _, rest in patterns):
                return [f"read:{start / '**' if rest else start}" for start, rest in patterns]
        return ["read:*"]

    async def run(self, context: Context) -> None:
        search = _Search(context)
        try:
            context.output.set_data(await asyncio.to_thread(search.find, self.glob))
        finally:
            search.stopped.set()


class _Search:
    """Unlike `glob.glob`, it enters no folder that is out of bounds, and `**` can't loop through a link."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.stopped = Event()

    def find(self, glob: str) -> list[str]:
        found: set[Path] = set()
        for start, rest in patterns_in(glob):
            found.update(self._walk(self._context.resolve(str(start)), rest))
        project = self._context.project_dir.resolve()
        return sorted(_name(path, project) for path in found)

    def _walk(self, start: Path, pattern: tuple[str, ...]) -> Iterator[Path]:
        pending = [(start, pattern)]
        while pending and not self.stopped.is_set():
            path, parts = pending.pop()
            if not parts:
                if os.path.isfile(path) and self._allowed(path):
                    yield path
            elif os.path.isdir(path) and self._allowed(path):
                pending.extend(_descend(path, parts))

    def _allowed(self, path: Path) -> bool:
        try:
            self._context.resolve(str(path))
        except FlowError:
            return False
        return True


def _descend(folder: Path, parts: tuple[str, ...]) -> list[tuple[Path, tuple[str, ...]]]:
    """Where the pattern's first part leads from a folder, each with what is left to match."""
    part, rest = parts[0], parts[1:]
    if not has_wildcard(part):
        return [(folder / part, rest)]
    with file_errors("list", folder), os.scandir(folder) as scan:
        entries = [entry for entry in scan if part.startswith(".") or not entry.name.startswith(".")]
        if part != "**":
            return [(Path(entry), rest) for entry in entries if fnmatchcase(entry.name, part)]
        deeper = [(Path(entry), parts) for entry in entries if entry.is_dir(follow_symlinks=False)]
        return [(folder, rest or ("*",)), *deeper]


def _name(path: Path, project: Path) -> str:
    name = str(path.relative_to(project) if path.is_relative_to(project) else path)
    try:
        name.encode()
    except UnicodeEncodeError:
        message = f"The file name {name!a} is not valid UTF-8. Rename it, or narrow the pattern."
        raise StepError("file_error", message) from None
    return name
