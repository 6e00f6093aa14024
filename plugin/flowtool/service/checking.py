"""Checks files without running anything."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from flowtool.language.issues import Invalid, Issue
from flowtool.language.source import read_text, tool_name
from flowtool.service.service import Service

if TYPE_CHECKING:
    from flowtool.language.model import Workflow


async def check_files(service: Service, paths: Sequence[Path]) -> tuple[int, list[Issue]]:
    """How many were checked, and their issues and warnings. With no paths, every workflow and the config."""
    library, issues = service.library, list[Issue]()
    try:
        service.environment.refresh()
    except Invalid as invalid:
        issues += invalid.issues
    loaders = [_loader(service, path) for path in paths] or [partial(library.get, name) for name in library.files()]
    for load in loaders:
        try:
            issues += load().warnings
        except Invalid as invalid:
            issues += invalid.issues
    return len(loaders), issues if paths else [*issues, *map(library.clash, library.clashes)]


def _loader(service: Service, path: Path) -> Callable[[], "Workflow"]:
    """A file, from here or from the project; or a workflow's name."""
    if not path.exists() and tool_name(str(path)) in service.library.files():
        return partial(service.library.get, str(path))
    return partial(service.library.check, path.absolute() if path.exists() else service.places.project / path)


def source_line(service: Service, issue: Issue) -> str:
    with suppress(Invalid, IndexError):
        text = read_text(service.places.project / issue.file, issue.file, service.environment.config.limits.file_bytes)
        return text.splitlines()[issue.line - 1]
    return ""
