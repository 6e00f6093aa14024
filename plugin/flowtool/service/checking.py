"""Checks files without running anything."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from flowtool.language.issues import Invalid, Issue
from flowtool.language.source import read_text, tool_name
from flowtool.service.service import Service
from flowtool.service.testing.files import is_test, load_cases
from flowtool.service.tool_checking import check_with_tools

__all__ = ["check_files", "check_with_tools", "source_line"]


async def check_files(service: Service, paths: Sequence[Path]) -> tuple[int, list[Issue]]:
    """How many were checked, and their issues and warnings. With no paths, every workflow and the config."""
    library, issues = service.library, list[Issue]()
    try:
        service.environment.refresh()
    except Invalid as invalid:
        issues += invalid.issues
    files = [_file(service, path) for path in paths] or list(map(Path, library.files().values()))
    for file in files:
        try:
            if is_test(file):
                load_cases(service, file)
            else:
                issues += await check_with_tools(service, library.source(tool_name(file.stem), file))
        except Invalid as invalid:
            issues += invalid.issues
    # A child's issues come with each of its callers too.
    issues = list({(each.file, each.line, each.column, each.message): each for each in issues}.values())
    return len(files), issues if paths else [*issues, *map(library.clash, library.clashes)]


def _file(service: Service, path: Path) -> Path:
    """A file, from here or from the project; or a workflow's name."""
    if path.exists():
        return path.absolute()
    return Path(service.library.files().get(tool_name(str(path))) or service.places.project / path)


def source_line(service: Service, issue: Issue) -> str:
    with suppress(Invalid, IndexError):
        text = read_text(service.places.project / issue.file, issue.file, service.environment.config.limits.file_bytes)
        return text.split("\n")[issue.line - 1].rstrip("\r")
    return ""
