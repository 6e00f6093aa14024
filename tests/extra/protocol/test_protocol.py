"""The protocol's own tools, turned on a real server: the conformance suite, and the Inspector's strict check."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from extra.protocol.doorway import doorway
from support.project import FLOWTOOL, REPOSITORY, Project
from support.served import Served

# The others need the suite's own tools and prompts on the server, or a capability that flowtool does not declare.
BOTH_ERAS = [
    "tools-list",
    "prompts-list",
    "completion-complete",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
]
SCENARIOS = {
    "2025-11-25": [*BOTH_ERAS, "server-initialize", "server-session-lifecycle", "ping"],
    "2026-07-28": [*BOTH_ERAS, "server-stateless", "caching", "http-header-validation"],
}
CHECKS_THAT_DO_NOT_APPLY = {
    # These call the suite's own tools.
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2575-server-sends-tools-list-changed-on-subscription",
    "sep-2575-server-sends-prompts-list-changed-on-subscription",
    # These list resources, whether or not the server declares any.
    "sep-2549-resources-list-caching-hints",
    "sep-2549-resources-templates-list-caching-hints",
}
TYPED = """
    inputs: {n: {type: [integer, "null"], default: 1}}
    output_schema:
      type: object
      properties: {n: {type: [integer, "null"]}, any: {}, word: {type: string, pattern: "(?i)^a"}, more: {$ref: "#"}}
    steps:
      - {id: ok, type: approval, message: Go on, when: inputs.n == 2}
      - {id: no, type: stop, error: Three, when: inputs.n == 3}
    result: {n: "${{ inputs.n }}", word: Abc}
"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("protocol")) as project:
        shutil.copytree(REPOSITORY / "workflows", project.dir / "workflows")
        shutil.copy(REPOSITORY / "flowtool.yaml", project.dir)
        project.workflow("typed", TYPED)
        yield Served(project)


def node(served, *command):
    parts = Path(os.environ["FLOWTOOL_TEST_PARTS"])
    path = os.pathsep.join([f"{parts}/node/bin", f"{parts}/protocol/node_modules/.bin", served.project.env["PATH"]])
    environment = served.project.env | {
        "PATH": path,
        "MCP_INSPECTOR_SECRET_STORE": "memory",
    }  # not the machine's keychain
    return subprocess.run(
        command,
        cwd=served.project.dir,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )


def inspect(served, transport, era, *arguments):
    server = {"type": "http", "url": f"{served.url}/mcp", "headers": served.headers}
    if transport == "stdio":
        server = {"command": FLOWTOOL[0], "args": [*FLOWTOOL[1:], "serve"], "env": served.project.env}
    config = served.project.write("inspector.json", json.dumps({"mcpServers": {"it": server}}))
    return node(
        served, "mcp-inspector", "--cli", "--config", config, "--server", "it", "--protocol-era", era, *arguments
    )


@pytest.mark.parametrize(
    ("version", "scenario"), [(version, each) for version in SCENARIOS for each in SCENARIOS[version]]
)
def test_the_server_conforms(served, tmp_path, version, scenario):
    with doorway(served) as url:
        done = node(
            served,
            "conformance",
            "server",
            "--url",
            url,
            "--spec-version",
            version,
            "--scenario",
            scenario,
            "-o",
            tmp_path,
        )
    checks = [check for report in tmp_path.glob("*/checks.json") for check in json.loads(report.read_text())]
    assert any(check["status"] == "SUCCESS" for check in checks), done.stdout + done.stderr
    faults = [check for check in checks if check["status"] in ("FAILURE", "WARNING")]
    assert [check for check in faults if check["id"] not in CHECKS_THAT_DO_NOT_APPLY] == []


@pytest.mark.parametrize("era", ["legacy", "modern"])
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_the_inspectors_strict_check_finds_nothing(served, transport, era):
    done = inspect(served, transport, era, "--method", "tools/list", "--strict")
    findings = [line for line in done.stderr.splitlines() if line and not line.startswith("[mcp-inspector]")]
    assert (done.returncode, findings) == (0, [])
    assert {"typed", "todos", "workflow_schedule"} <= {tool["name"] for tool in json.loads(done.stdout)["tools"]}


@pytest.mark.parametrize(("n", "status"), [(1, "succeeded"), (2, "waiting"), (3, "failed")])
def test_the_typescript_client_accepts_each_reply_by_the_output_schema(served, n, status):
    done = inspect(
        served,
        "http",
        "legacy",
        "--method",
        "tools/call",
        "--tool-name",
        "typed",
        "--tool-args-json",
        json.dumps({"n": n}),
    )
    assert json.loads(done.stdout)["structuredContent"]["status"] == status, done.stderr
