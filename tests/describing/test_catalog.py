import json
import sys

import pytest

from flowtool.service.authoring.saving import version_of
from support.project import Project, eventually
from support.toolboxes import OLD_SERVER, configure

STOP = "steps: [{id: a, type: stop}]\n"
GREET = f"description: Greet a visitor.\ninputs: {{firstName: string, times: {{type: integer, default: 1}}}}\n{STOP}"
SECRET = "hunter2-hunter2"
WORDY_SERVER = """
    from mcp.server import MCPServer

    server = MCPServer("wordy")
    for number in range(80):
        server.tool(f"tool{number}", description="Much to say. " * (2000 if number == 0 else 20))(lambda: "")
    server.run()
"""


def catalog(project, **arguments):
    return project.call("workflow_catalog", **arguments)


def found(project, query):
    return [each["name"] for each in catalog(project, query=query)["results"]]


def pages(project, key, **arguments):
    replies = [catalog(project, **arguments)]
    while "next_offset" in replies[-1]:
        replies.append(catalog(project, **arguments, offset=replies[-1]["next_offset"]))
    return [reply[key] for reply in replies]


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("catalog")) as project:
        project.configure("mcp_servers: {git: {command: mcp-server-git}}")
        project.workflow("greet", GREET)
        project.workflow("inner", f"description: Greet in private.\nexpose: false\n{STOP}")
        project.workflow("invoice", "steps: [{id: a, type: stop, timout: 1}]\n")
        project.workflow("sleep", STOP)
        yield project


def test_the_overview_has_workflows_broken_files_servers_and_step_types(stocked):
    reply = catalog(stocked)
    assert reply["workflows"] == [
        {"name": "greet", "description": "Greet a visitor.", "inputs": "firstName, times?"},
        {"name": "sleep"},
    ]
    [broken], [server] = reply["broken"], reply["servers"]
    assert broken["name"] == "invoice"
    assert broken["reason"].startswith("workflows/invoice.yaml:1: `timout` is not a known key")
    assert "git_log" in server["tools"].split(", ")
    assert {"http", "loop", "step:sleep"} <= set(reply["step_types"])


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("commit history", "git.git_log"),
        ("loop over list", "for_each"),
        ("post json", "http"),
        ("run a shell command", "script"),
        ("retry on failure", "retry"),
        ("steps in parallel", "concurrency"),
        ("sort_by", "sortBy"),
        ("gitDiffStaged", "git.git_diff_staged"),
        ("visitors", "greet"),
        ("first name", "greet"),
        ("invoices", "invoice"),
        ("broken files", "invoice"),
    ],
)
def test_search_finds_things_by_everyday_words(stocked, query, wanted):
    assert wanted in found(stocked, query)[:2]


def test_search_leaves_out_unexposed_workflows_and_takes_any_text(stocked):
    assert found(stocked, "greet") == ["greet"]
    assert found(stocked, '"*:( -zzzz') == found(stocked, "?") == []


def test_a_workflow_comes_with_its_schema_version_and_source(stocked):
    reply = catalog(stocked, name="greet")
    assert (reply["source"], reply["version"]) == (GREET, version_of(GREET))
    assert reply["input_schema"]["required"] == ["firstName"]
    assert catalog(stocked, name="workflows/greet.yaml") == reply


def test_a_broken_file_comes_with_its_issues_and_text(stocked):
    reply = catalog(stocked, name="invoice")
    assert [(issue["code"], issue["line"]) for issue in reply["issues"]] == [("unknown_key", 1)]
    assert reply["source"] == stocked.read("workflows/invoice.yaml")


def test_a_name_gives_a_tool_a_server_a_function_a_key_or_a_topic(stocked):
    assert catalog(stocked, name="git.git_log")["input_schema"]["required"] == ["repo_path"]
    assert {tool["name"]: tool["args"] for tool in catalog(stocked, name="git")["tools"]}[
        "git.git_status"
    ] == "repo_path"
    assert catalog(stocked, name="math.abs")["signature"] == "math.abs(x: number) -> number"
    assert catalog(stocked, name="retry")["any_step"][0]["keys"][0]["name"] == "attempts"
    assert "for_each" in [key["name"] for key in catalog(stocked, name="keys")["any_step"]]
    assert "groupBy" in catalog(stocked, name="expressions")["functions"].split()


def test_a_shared_name_points_to_its_other_meanings(stocked):
    assert catalog(stocked, name="sleep")["also"] == ["step:sleep"]
    assert [key["name"] for key in catalog(stocked, name="step:sleep")["keys"]] == ["duration", "at"]


def test_an_unknown_name_gets_a_guess(stocked):
    error = catalog(stocked, name="git.git_logs")["error"]
    assert error["code"] == "unknown_name"
    assert "Did you mean `git.git_log`?" in error["message"]


def test_an_earlier_version_can_be_read(project):
    project.configure("policy: {unattended_answers: true}")
    project.workflow("greet", GREET)
    saving = project.call("workflow_compose", definition=STOP, name="greet", base=version_of(GREET))
    assert project.cli("answer", saving["run"], "--approve").returncode == 0

    assert [each["version"] for each in catalog(project, name="greet")["earlier_versions"]] == [version_of(GREET)]
    assert catalog(project, name=f"greet@{version_of(GREET)}")["source"] == GREET
    assert catalog(project, name="greet@0")["error"]["code"] == "unknown_name"


def test_a_long_source_is_paged_with_secrets_masked_throughout(project):
    project.env["API_TOKEN"] = SECRET
    text = f"description: {'x' * 150} {SECRET}\n{STOP}" + f'# "é" {SECRET}\n' * 2500
    project.workflow("long", text)
    parts = pages(project, "source", name="long")
    assert len(parts) > 2
    assert "".join(parts) == text.replace(SECRET, "***")
    assert "hunter" not in json.dumps(catalog(project))
    assert found(project, "hunter2") == []


def test_a_broken_config_or_link_is_listed_without_its_text(project):
    project.write("flowtool.yaml", "mcp_servrs: {a: {command: a, env: {PIN: private}}}")
    project.workflow("greet", GREET)
    (project.dir / "workflows/link.yaml").symlink_to(project.write("notes.txt", "private"))
    assert [each["name"] for each in catalog(project)["broken"]] == ["link", "flowtool.yaml"]
    for name in ("link", "flowtool.yaml"):
        assert catalog(project, name=name).keys() == {"kind", "name", "issues"}


def test_many_workflows_are_paged_and_those_without_a_tool_say_so(project):
    project.configure("limits: {tools: 2}")
    names = [f"job{number:03}" for number in range(120)]
    for name in names:
        project.workflow(name, f"description: {'Does a job. ' * 20}\n{STOP}")
    listed = [each for page in pages(project, "workflows") for each in page]
    assert [each["name"] for each in listed] == names
    assert [each["name"] for each in listed if "call_with" not in each] == [*project.session.tools()][:2] == names[:2]
    assert catalog(project, query="job077")["results"][0]["call_with"] == "workflow_start"


def test_a_projects_own_server_is_not_started_until_it_is_trusted(project):
    project.configure("policy: {unattended_answers: true}")
    configure(
        project,
        old={"command": "sh", "args": ["-c", 'touch started; exec "$@"', "sh", sys.executable, *OLD_SERVER["args"]]},
    )
    assert "flowtool trust" in catalog(project, query="cut text")["not_searched"][0]["unavailable"]
    assert "flowtool trust" in catalog(project, name="old.cut.text")["error"]["message"]
    assert not (project.dir / "started").exists()

    assert project.cli("trust").returncode == 0
    assert found(project, "cut text")[0] == "old.cut.text"


def test_a_server_that_fails_or_hangs_costs_only_its_own_entry(project):
    servers = {"old": OLD_SERVER, "gone": {"command": "no-such-program"}, "stuck": {"command": "sleep", "args": ["60"]}}
    project.configure(json.dumps({"mcp_servers": servers, "limits": {"call_seconds": 0.5}}))
    eventually(lambda: "tools" in catalog(project, name="old"))
    old, gone, stuck = catalog(project)["servers"]
    assert old == {"name": "old", "tools": "cut.text"}
    assert "no-such-program" in gone["unavailable"]
    assert "has not listed its tools" in stuck["unavailable"]


def test_a_large_server_and_a_large_tool_are_paged(project):
    script = project.write("wordy.py", WORDY_SERVER)
    project.configure(json.dumps({"mcp_servers": {"wordy": {"command": sys.executable, "args": [str(script)]}}}))
    tools = [tool["name"] for page in pages(project, "tools", name="wordy") for tool in page]
    assert tools == [f"wordy.tool{number}" for number in range(80)]
    whole = json.loads("".join(pages(project, "json_text", name="wordy.tool0")))
    assert whole["description"].split() == ["Much", "to", "say."] * 2000


def test_the_cli_prints_tables(project):
    project.workflow("greet", GREET)
    assert project.cli("catalog", "visitor").stdout == (
        "results:\n  workflow  greet  Greet a visitor. (inputs: firstName, times?)\n"
    )
    assert "\n  auth.basic.user " in project.cli("catalog", "--name", "http").stdout
