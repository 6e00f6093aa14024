"""The commands about workflow files: `list` and `check`."""

from argparse import Namespace
from pathlib import Path

from flowtool.cli.printing import BAD_CALL, DONE, counted, problem_line, say, show, show_json, table
from flowtool.language.text.issues import Issue
from flowtool.service.listing import Listed
from flowtool.service.replies import issues_reply
from flowtool.service.service import Service
from flowtool.values import clip


async def list_workflows(service: Service, arguments: Namespace) -> int:
    listed = service.listing.workflows()
    usable, broken = [each for each in listed if not each.issues], [each for each in listed if each.issues]
    if arguments.json:
        fields = ("name", "file", "description", "input_schema", "expose")
        workflows = [{field: getattr(each, field) for field in fields} for each in usable]
        reasons = [{"file": each.file, "issues": [issue.as_json() for issue in each.issues]} for each in broken]
        show_json({"workflows": workflows, "broken": reasons})
        return DONE
    if usable:
        show(table([(_signature(each), clip(each.description.partition("\n")[0], 100)) for each in usable]))
    for each in broken:
        say(problem_line(each.issues[0].as_json(), "broken"))
    if not listed:
        say(f"No workflows in {service.places.project / 'workflows'}. `flowtool init` adds one.")
    return DONE


def _signature(workflow: Listed) -> str:
    schema = workflow.input_schema
    inputs = ", ".join(name + "?" * (name not in schema.get("required", ())) for name in schema["properties"])
    return f"{workflow.name}({clip(inputs, 40)})" + ("" if workflow.expose else " [not exposed]")


async def check(service: Service, arguments: Namespace) -> int:
    from flowtool.service.authoring.checking import check_files  # `list` is quicker without the checker

    count, issues = await check_files(service, [Path(name) for name in arguments.files])
    errors = sum(not issue.warning for issue in issues)
    if arguments.json:
        show_json({"checked": count, **issues_reply(issues)})
    else:
        for issue in issues:
            show(with_source(service, issue))
        warnings = f", {counted(len(issues) - errors, 'warning')}" if len(issues) > errors else ""
        show(f"{counted(count, 'file')} checked: {counted(errors, 'issue') if errors else 'no issues'}{warnings}")
    return BAD_CALL if errors else DONE


def with_source(service: Service, issue: Issue) -> str:
    from flowtool.service.authoring.checking import source_line

    heading = problem_line(issue.as_json(), "warning" if issue.warning else "error")
    line = source_line(service, issue)
    if line.strip():
        indent = max(issue.column - 1, len(line) - len(line.lstrip()))
        start = max(0, indent - 100)
        margin = " " * len(str(issue.line))
        heading += f"\n {issue.line} | {clip(line[start:], 200)}\n {margin} | {' ' * (indent - start)}^"
    return service.environment.secrets.redact(heading)
