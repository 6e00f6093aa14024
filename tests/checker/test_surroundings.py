"""Checks that need the project: its folders, and its servers' real tools."""

import asyncio
import json
import subprocess

import pytest

from flowtool.language.compiling.build import build_stored
from flowtool.language.text.source import Source
from flowtool.service.authoring.checking import check_with_tools
from flowtool.service.service import Service
from flowtool.step import ToolInfo
from flowtool.values import encode
from support.checking import check

GIT = "mcp_servers: {git: {command: mcp-server-git}}"


@pytest.mark.parametrize(
    "step",
    [
        "type: read_file, path: ../outside.txt",
        "type: write_file, path: .git/config, content: x",
        "type: list_files, glob: ../*.txt",
        "type: script, run: cat, stdin_file: ../outside.txt",
    ],
)
def test_a_fixed_path_out_of_bounds_is_refused_before_any_step_runs(project, step):
    [issue] = project.issues(f"steps:\n- {{id: a, type: script, run: touch ran}}\n- {{id: b, {step}}}")
    assert (issue["code"], issue["line"]) == ("path_denied", 3)
    assert not (project.dir / "ran").exists()


def test_a_fixed_path_under_an_allowed_root_is_not(project):
    project.write("../more/a.txt", "text")
    project.configure(f"policy: {{roots: ['{project.dir.parent / 'more'}']}}")
    assert project.result("steps: [{id: a, type: read_file, path: ../more/a.txt}]") == "text"


def test_a_stored_run_is_rebuilt_without_the_checks():
    text = "steps: [{id: a, type: script, run: date, when: \"'a' == 1\", env: {A: '{{ steps.a.text }}'}}]"
    assert [issue.code for issue in check(text)][:1] == ["never_equal"]
    assert build_stored(encode([Source("a", "a.yaml", ".", text)])).warnings == []


def test_check_shows_all_issues_with_a_caret_and_those_against_the_real_tools(project):
    project.configure(GIT)
    project.workflow(
        "job",
        """
        steps:
          - {id: a, type: tool, tool: git.log, args: {repo_path: .}}
          - {id: b, type: tool, tool: git.git_log, args: {path: ., max_count: many}}
        result: ${{ steps.a.stdout }}
        """,
    )
    done = project.cli("check")
    assert done.returncode == 2
    for part in (
        "job.yaml:2: error: server 'git' has no tool 'log'; its tools: git_status,",
        "job.yaml:3: warning: `git.git_log` lists no argument `path`.",
        "There are: repo_path, max_count",
        "job.yaml:3: error: `git.git_log` needs the argument `repo_path` [missing_key]",
        'job.yaml:3: error: `args.max_count` does not fit `git.git_log`: "many" is not of type "integer"',
        " 4 | result: ${{ steps.a.stdout }}\n   |                     ^\n",
        "1 file checked: 4 issues, 1 warning",
    ):
        assert part in done.stdout


def test_check_starts_no_untrusted_server_and_one_that_fails_is_a_warning(project):
    project.write("flowtool.yaml", "mcp_servers: {own: {command: touch, args: [started]}}")
    project.configure("mcp_servers: {gone: {command: 'false'}}")
    steps = [{"id": f"s{n}", "type": "tool", "tool": tool} for n, tool in enumerate(["own.a", "own.b", "gone.c"])]
    project.workflow("job", json.dumps({"steps": steps}))
    reply = project.cli_json("check")
    assert [each["code"] for each in reply["warnings"]] == ["server_not_asked", "server_unavailable"]
    assert "`flowtool trust`" in reply["warnings"][0]["message"]
    assert "issues" not in reply
    assert not (project.dir / "started").exists()


def test_a_childs_tools_are_checked_too_and_a_second_look_reuses_the_answer(project):
    project.configure(GIT)
    project.workflow("child", "steps: [{id: a, type: tool, tool: git.git_status}]")
    project.workflow("parent", "steps: [{id: a, type: workflow, workflow: child}]")

    async def twice():
        service = Service(project.dir, project.env)
        try:
            workflow = await service.workflow("parent")
            return [await check_with_tools(service, workflow) for _ in range(2)]
        finally:
            await service.close()

    [first], [second] = asyncio.run(twice())
    assert (first.code, first.file) == ("missing_key", "workflows/child.yaml")
    assert second is first


ARGUMENTS = {
    "type": "object",
    "properties": {
        "query": {"type": "string"},
        "order": {"enum": ["newest", "oldest"]},
        "tags": {"type": "array", "items": {"$ref": "#/$defs/tag"}},
    },
    "required": ["query"],
    "$defs": {"tag": {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}},
}
OUTPUT = {"type": "object", "properties": {"hits": {"type": "integer"}}, "additionalProperties": False}


def searching(args, result="1", schema=ARGUMENTS):
    text = f"steps: [{{id: a, type: tool, tool: docs.search, args: {args}}}]\nresult: {result}"
    return check(text, tools={"docs": {"search": ToolInfo("docs.search", "", schema, OUTPUT, idempotent=True)}})


@pytest.mark.parametrize(
    ("args", "code", "is_repaired"),
    [
        ("{qeury: a}", "unknown_argument", True),
        ("{query: a, order: Newest}", "bad_value", True),
        ("{query: a, tags: [{label: '${{ 1 }}'}]}", "bad_value", False),
        ("{query: ['${{ 1 }}']}", "bad_value", False),
        ("{query: a, tags: '${{ run.id }}'}", "wrong_type", False),
    ],
)
def test_arguments_are_held_to_the_tools_schema(args, code, is_repaired):
    [issue] = searching(args)
    assert (issue.code, bool(issue.repair)) == (code, is_repaired)


@pytest.mark.parametrize(
    "args", ["{query: 1.10}", "{query: '${{ 1 }}', order: '${{ run.id }}'}", "{query: a, tags: null}", "'${{ {} }}'"]
)
def test_arguments_that_the_step_makes_fit_are_left_alone(args):
    assert searching(args) == []


@pytest.mark.parametrize(
    ("others", "found"),
    [({}, [True]), ({"additionalProperties": False}, [False]), ({"additionalProperties": True}, [])],
)
def test_an_unlisted_argument_is_refused_only_by_a_schema_that_allows_no_others(others, found):
    issues = searching("{query: a, limit: 1}", schema=ARGUMENTS | others)
    assert [issue.warning for issue in issues] == found
    assert all("There are: query, order, tags" in issue.message for issue in issues)


def test_a_slip_for_an_absent_argument_is_refused_until_that_one_is_given_too():
    [slip] = searching("{query: a, border: newest}")
    assert (slip.warning, bool(slip.repair)) == (False, True)
    assert "also write `order: null`" in slip.message
    assert [issue.warning for issue in searching("{query: a, border: newest, order: null}")] == [True]


def test_what_open_schemas_allow_runs_with_a_warning(project):
    subprocess.run(["git", "init", "-q"], cwd=project.dir, env=project.env, check=True)
    project.configure(GIT)
    project.workflow(
        "job",
        """
        steps:
          - {id: a, type: tool, tool: git.git_status, args: {repo_path: "${{ project.dir }}", short: true}}
          - {id: b, type: value, value: {name: a, game: b}, output_schema: {type: object, properties: {name: string}}}
        result: ${{ steps.b.data.game }}
        """,
    )
    assert [each["code"] for each in project.cli_json("check")["warnings"]] == ["unknown_argument", "unknown_field"]
    assert project.cli_json("run", "job")["result"] == "b"


def test_a_tools_output_schema_tells_the_fields_of_its_data():
    [issue] = searching("{query: a}", "${{ steps.a.data.total }}")
    assert (issue.code, issue.message) == ("unknown_field", "`steps.a.data` has no `total`. There are: hits")


@pytest.mark.parametrize("schema", [{}, {"type": "object", "properties": 5}, {"$ref": "http://localhost/a"}])
def test_a_schema_that_is_empty_or_broken_refuses_nothing(schema):
    assert searching("{any: 1}", schema=schema) == []
