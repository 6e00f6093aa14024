"""From a file's text to a checked workflow, or to all that is wrong with it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from flowtool.language.check.braces import check_braces
from flowtool.language.check.dataflow import check_dataflow
from flowtool.language.check.order import check_order
from flowtool.language.compiling.compiler import Compiler
from flowtool.language.compiling.references import link
from flowtool.language.compiling.setting import Setting
from flowtool.language.model import Action, Node, Workflow
from flowtool.language.settings.limits import Limits
from flowtool.language.text.issues import Invalid, Issue
from flowtool.language.text.repairs import rebased
from flowtool.language.text.source import Reading, Source, only_warnings, tool_name
from flowtool.language.text.yaml import Document
from flowtool.step import Outline, ToolInfo
from flowtool.values import decode

__all__ = ["Setting", "build_stored", "build_workflow"]

_UNLIMITED = Limits(file_bytes=2**40, steps=2**40, depth=200, child_depth=200)


def build_workflow(source: Source, setting: Setting) -> Workflow:
    """Raises `Invalid`. It starts nothing: a server's tools count only if the setting knows them."""
    parsed = Reading(source.text, source.file, setting.limits)
    if not isinstance(parsed.document.value, dict):
        parsed.report("bad_value", "a workflow file is a map with at least `steps`", ())
        raise Invalid(parsed.issues)

    def build(document: Document) -> tuple[Workflow, list[Issue]]:
        reading = parsed.anew(document)
        workflow = Compiler(reading, setting).workflow(source, document.value)
        link(workflow, reading)
        if not setting.stored:
            _check(workflow, reading, setting)
        return workflow, reading.found()

    workflow, issues = build(parsed.document)
    if any(issue.repair for issue in issues):
        from flowtool.language.check.rehearsal import rehearse

        issues = rehearse(parsed.document, issues, lambda document: build(document)[1])
    workflow.warnings = only_warnings([*parsed.issues, *issues])
    return workflow


def _check(workflow: Workflow, reading: Reading, setting: Setting) -> None:
    def known_tools(server: str) -> Mapping[str, ToolInfo] | None:
        workflow.servers.add(server)
        return setting.known_tools(server)

    surroundings = replace(setting, known_tools=known_tools)
    outlines: dict[Node, Outline] = {}
    for node in workflow.nodes.values():
        if isinstance(node.body, Action):
            outlines[node] = node.body.kind.outline(node.written, surroundings)
            for problem in node.body.kind.check(node.written, surroundings):
                reading.report(
                    problem.code,
                    problem.message,
                    (*node.at, *problem.at),
                    offset=problem.offset,
                    repair=problem.repair and rebased(problem.repair, node.at),
                    warning=problem.warning,
                )
    check_braces(workflow, reading)
    workflow.result_shape = check_dataflow(workflow, outlines, reading)
    check_order(workflow, outlines, reading)


def build_stored(definition: bytes) -> Workflow:
    """The workflow that a run began with, from `Workflow.definition`."""
    sources = {source.name: source for source in decode(definition, type=list[Source])}

    @cache
    def find(name: str) -> Workflow:
        source = sources[tool_name(name)]
        return build_workflow(source, Setting(_UNLIMITED, (), find, stored=True, presets=source.presets))

    return find(next(iter(sources)))
