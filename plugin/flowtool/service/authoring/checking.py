"""Checks files without running anything."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from flowtool.errors import FlowError
from flowtool.language.model import Workflow
from flowtool.language.text.issues import Invalid, Issue
from flowtool.language.text.source import Source, only_warnings, read_text, tool_name
from flowtool.language.text.yaml import load_yaml
from flowtool.service.authoring.estimates import model_issues
from flowtool.service.authoring.tool_checking import check_with_tools
from flowtool.service.service import Service
from flowtool.service.testing.files import is_test, load_cases

__all__ = ["check_files", "check_with_tools", "require_ready", "source_line"]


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
                issues += await check_source(service, library.source(tool_name(file.stem), file))
        except Invalid as invalid:
            issues += invalid.issues
    # A child's issues come with each of its callers too.
    issues = list({(each.file, each.line, each.column, each.message): each for each in issues}.values())
    return len(files), issues if paths else [*issues, *map(library.clash, library.clashes)]


async def check_source(service: Service, source: Source) -> list[Issue]:
    """Every issue and warning of a text, however broken it is."""
    try:
        workflow = await asyncio.to_thread(service.library.build, source)
    except Invalid:
        return await check_with_tools(service, source)
    return (
        await check_with_tools(service, workflow)
        + model_issues(workflow, service.environment, to_run=False)
        + _schedule_issues(workflow)
    )


def _schedule_issues(workflow: Workflow) -> list[Issue]:
    if workflow.schedule is None:
        return []
    from flowtool.service.schedules.cadence import checked_lines, checked_zone

    try:
        checked_lines(workflow.schedule["cron"], time.time())
        if zone := workflow.schedule["timezone"]:
            checked_zone(zone)
    except FlowError as error:
        place = load_yaml(workflow.source.text).place(("schedule",))
        return [Issue(error.code, error.message, ("schedule",), *place, workflow.source.file)]
    return []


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


async def require_ready(
    service: Service, workflow: Workflow, *, is_called: bool = False, more: Sequence[Issue] = ()
) -> list[Issue]:
    """Raise all that would stop it before any step runs, and else give the warnings."""
    issues = [*await check_with_tools(service, workflow, is_called=is_called), *more]
    if any(each.model_nodes for each in workflow.family):
        issues = issues + await asyncio.to_thread(model_issues, workflow, service.environment, to_run=True)
    return only_warnings(issues)
