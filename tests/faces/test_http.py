"""`serve --http`: MCP in both eras, hooks and signals, all behind the token."""

import json
import queue
import socket
import subprocess
from contextlib import ExitStack
from uuid import uuid4

import pytest
from mcp_types import PromptListChangedNotification, ToolListChangedNotification

from support.manual import examples
from support.people import Person
from support.project import Project, eventually
from support.scripts import until_exists
from support.served import TOKEN, Served

ONE = "steps: [{id: a, type: value, value: 1}]"
WORKFLOWS = {
    "double": "inputs: {n: integer}\nsteps: [{id: a, type: value, value: '${{ inputs.n * 2 }}'}]",
    "event": "inputs: {event: object}\nsteps: [{id: a, type: value, value: '${{ inputs.event.action }}'}]",
    "hidden": f"expose: false\n{ONE}",
    "broken": "steps: [{id: a, type: nothing}]",
    "gated": "steps: [{id: ok, type: approval, message: Go}]",
    "asks": "steps: [{id: q, type: ask, message: Which}]",
    "listens": "steps: [{id: s, type: signal, name: paid, schema: {type: object, required: [sum]}}]",
    "long": f"inputs: {{id: string}}\nsteps: [{{id: a, type: script, run: 'touch $1; {until_exists('$1.go')}', args: ['${{{{ inputs.id }}}}']}}]",
}
MCP = {"Accept": "application/json, text/event-stream"}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "0"}}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("http")) as project:
        for name, text in WORKFLOWS.items():
            project.workflow(name, text)
        project.env["FLOWTOOL_HOSTS"] = "flows.example, other.example:8443"
        served = Served(project)
        yield served
        served.stop()


def rpc(method, id=1, **params):
    return {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": id} if id else {})


def stateless_call(tool, **arguments):
    """The body and the headers."""
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
    headers = MCP | {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": tool}
    return rpc("tools/call", name=tool, arguments=arguments, _meta=meta), headers


def open_session(served):
    headers = MCP | {
        "Mcp-Session-Id": served.post("/mcp", rpc("initialize", **HELLO), headers=MCP).headers["mcp-session-id"]
    }
    served.post("/mcp", rpc("notifications/initialized", id=None), headers=headers)
    return headers


def send_and_hold(served, body, headers):
    """A request on a connection that the test can drop."""
    content, authority = json.dumps(body), served.url.removeprefix("http://")
    headers = (
        headers
        | served.headers
        | {"Host": authority, "Content-Type": "application/json", "Content-Length": len(content)}
    )
    connection = socket.create_connection(("127.0.0.1", int(authority.partition(":")[2])))
    connection.sendall(
        "\r\n".join(["POST /mcp HTTP/1.1", *(f"{k}: {v}" for k, v in headers.items()), "", content]).encode()
    )
    return connection


def runs(served):
    return served.project.call("workflow_status")["runs"]


def outcome(response):
    return response.status_code, response.json()["error"]["code"]


def test_a_client_calls_a_workflow_and_a_person_approves(served, era):
    with served.connect(era, elicitation_callback=Person("accept", {"approved": True})) as session:
        assert session.call("double", n=21)["result"] == 42
        assert session.call("workflow_answer", run=session.call("gated")["run"])["status"] == "succeeded"


@pytest.mark.parametrize(
    ("headers", "refusal"),
    [
        ({"Authorization": None}, (401, "unauthorized")),
        ({"Authorization": f"Bearer {TOKEN}x"}, (401, "unauthorized")),
        ({"Authorization": f"Basic {TOKEN}"}, (401, "unauthorized")),
        ({"Authorization": "Bearer é".encode()}, (401, "unauthorized")),
        ({"Origin": "https://elsewhere.example"}, (403, "foreign_origin")),
        ({"Origin": "http://127.0.0.1:1"}, (403, "foreign_origin")),
        ({"Origin": "null"}, (403, "foreign_origin")),
        ({"Host": "elsewhere.example", "Origin": "http://elsewhere.example"}, (421, "foreign_host")),
    ],
)
def test_without_the_token_or_from_a_foreign_origin_nothing_is_started_or_read(served, headers, refusal):
    run = served.post("/hooks/listens?wait=30").json()["run"]
    before, session = runs(served), open_session(served)
    call, stateless = stateless_call("double", n=1)
    responses = [
        served.post("/mcp", rpc("initialize", **HELLO), headers=MCP | headers),
        served.post("/mcp", rpc("tools/call", name="double", arguments={"n": 1}), headers=session | headers),
        served.request("GET", "/mcp", session | headers),
        served.post("/mcp", call, headers=stateless | headers),
        served.post("/hooks/double", {"n": 1}, headers=headers),
        served.post("/hooks/nothing", headers=headers),
        served.post(f"/runs/{run}/signals/paid", {"sum": 1}, headers=headers),
        served.request("GET", f"/runs/{run}", headers),
    ]
    assert {outcome(each) for each in responses} == {refusal}
    assert len({each.text for each in responses}) == 1
    assert runs(served) == before


@pytest.mark.parametrize("host", ["localhost:80", "[::1]:80", "Flows.example", "other.example:8443"])
def test_its_own_names_and_origin_are_let_in(served, host):
    assert served.post("/hooks/double", {"n": 1}, headers={"Host": host, "Origin": f"https://{host}"}).is_success


def test_health_needs_no_token_and_tells_nothing(served):
    assert served.request("GET", "/health", {"Authorization": None}).json() == {"status": "ok"}


def test_a_hook_starts_a_run_that_can_be_followed(served):
    started = served.post("/hooks/long", {"id": "followed"})
    assert (started.status_code, started.json()["status"]) == (202, "running")
    served.project.write("followed.go", "")
    assert served.request("GET", started.headers["location"] + "?wait=30").json()["status"] == "succeeded"


def test_a_hook_takes_a_senders_whole_event_as_one_input(served):
    response = served.post("/hooks/event?input=event&wait=30", {"action": "opened", "more": [1]})
    assert (response.status_code, response.json()["result"]) == (200, "opened")


def test_a_repeated_delivery_gives_the_same_run(served):
    key = {"Idempotency-Key": str(uuid4())}
    first, again = (served.post("/hooks/double", {"n": 1}, headers=key).json()["run"] for _ in range(2))
    assert first == again
    assert outcome(served.post("/hooks/double", {"n": 2}, headers=key)) == (409, "key_reused")
    assert served.post("/hooks/asks", headers=key).json()["run"] != first


@pytest.mark.parametrize(
    ("method", "path", "content", "refusal"),
    [
        ("POST", "/hooks/nothing", b"", (404, "unknown_workflow")),
        ("POST", "/hooks/hidden", b"", (404, "not_exposed")),
        ("POST", "/hooks/double", b"", (400, "bad_arguments")),
        ("POST", "/hooks/double", b"n=1", (400, "bad_arguments")),
        ("POST", "/hooks/double", b"[1]", (400, "bad_arguments")),
        ("POST", "/hooks/double", b'{"n": "\xff"}', (400, "bad_arguments")),
        pytest.param("POST", "/hooks/double", b"[" * 100_000, (400, "bad_arguments"), id="deep"),
        ("POST", "/hooks/double?wait=nan", b'{"n": 1}', (400, "bad_arguments")),
        ("POST", "/hooks/double?n=1", b'{"n": 1}', (400, "bad_arguments")),
        ("GET", "/hooks/double", b"", (405, "bad_method")),
        ("GET", "/runs/nothing", b"", (404, "unknown_run")),
        ("GET", "/", b"", (404, "unknown_route")),
    ],
)
def test_a_bad_request_is_refused_and_starts_nothing(served, method, path, content, refusal):
    before = len(runs(served))
    assert outcome(served.request(method, path, content=content)) == refusal
    assert len(runs(served)) == before


def test_a_broken_file_is_the_servers_fault(served):
    response = served.post("/hooks/broken")
    assert (response.status_code, response.json()["issues"][0]["code"]) == (500, "unknown_type")


@pytest.mark.parametrize("path", ["/hooks/event", "/mcp"])
@pytest.mark.parametrize("send", [b"".join, iter], ids=["with a length", "chunked"])
def test_a_body_over_the_limit_is_refused(served, path, send):
    assert served.request("POST", path, MCP, content=send([b" " * 2**20] * 4 + [b"{}"])).status_code == 413


def test_a_signal_is_checked_and_taken_once(served):
    run = served.post("/hooks/listens").json()["run"]
    assert outcome(served.post(f"/runs/{run}/signals/paid", {})) == (400, "bad_answer")
    assert outcome(served.post(f"/runs/{run}/signals/other", {})) == (404, "unknown_wait")
    assert served.post(f"/runs/{run}/signals/paid?wait=30", {"sum": 5}).json()["result"] == {"sum": 5}
    assert outcome(served.post(f"/runs/{run}/signals/paid", {"sum": 6})) == (409, "too_late")
    assert served.project.receipts(run)["s"]["answered_by"] == "a program, over HTTP"


@pytest.mark.parametrize(
    ("workflow", "wait", "refusal"), [("gated", "ok", (403, "person_required")), ("asks", "q", (409, "not_a_signal"))]
)
def test_the_signal_route_answers_no_other_wait(served, workflow, wait, refusal):
    run = served.post(f"/hooks/{workflow}?wait=30").json()["run"]
    assert outcome(served.post(f"/runs/{run}/signals/{wait}", {"approved": True})) == refusal
    assert outcome(served.post(f"/runs/{run}/signals/", {"approved": True})) == (404, "unknown_wait")
    assert served.request("GET", f"/runs/{run}").json()["status"] == "waiting"


@pytest.mark.parametrize("how", ["session", "session ended", "cancelled"])
def test_only_a_cancel_cancels_a_sessions_run_and_a_lost_client_does_not(served, how):
    mark = how.replace(" ", "_")
    body, headers = rpc("tools/call", name="long", arguments={"id": mark}), open_session(served)
    with send_and_hold(served, body, headers):
        eventually((served.project.dir / mark).exists)
        run = runs(served)[0]["run"]
        if how == "cancelled":
            served.post("/mcp", rpc("notifications/cancelled", id=None, requestId=1), headers=headers)
            assert served.request("GET", f"/runs/{run}?wait=30").json()["status"] == "cancelled"
            return
    if how == "session ended":
        assert served.request("DELETE", "/mcp", headers).is_success
    assert served.request("GET", f"/runs/{run}?wait=0.2").json()["status"] == "running"
    served.project.write(f"{mark}.go", "")
    assert served.request("GET", f"/runs/{run}?wait=30").json()["status"] == "succeeded"


def test_a_stateless_client_cancels_a_direct_call_by_closing_its_connection(served):
    with served.connect("auto") as session:
        call = session.start_call("long", id="closed")
        eventually((served.project.dir / "closed").exists)
        call.cancel()
        assert served.request("GET", f"/runs/{runs(served)[0]['run']}?wait=30").json()["status"] == "cancelled"


def test_the_run_of_workflow_start_outlives_a_stateless_clients_connection(served):
    with send_and_hold(served, *stateless_call("workflow_start", workflow="long", inputs={"id": "kept"})):
        eventually((served.project.dir / "kept").exists)
    run = runs(served)[0]["run"]
    served.project.write("kept.go", "")
    assert served.request("GET", f"/runs/{run}?wait=30").json()["status"] == "succeeded"


def test_every_client_hears_of_a_new_file_whichever_lists_it_first(served):
    inboxes = [queue.Queue() for _ in range(3)]

    async def listen(client):
        async with client.listen(tools_list_changed=True, prompts_list_changed=True) as events:
            served.project.workflow("fresh", ONE)
            await client.list_tools()
            stream = aiter(events)
            return {type(await anext(stream)).__name__ for _ in range(2)}

    with ExitStack() as stack:
        for inbox in inboxes:

            async def on_message(message, inbox=inbox):
                inbox.put(type(message))

            session = stack.enter_context(served.connect("legacy", message_handler=on_message))
            assert "fresh" not in session.tools()
            assert session.client.server_capabilities.prompts.list_changed
        with served.connect("legacy") as gone:
            gone.tools()
        client = stack.enter_context(served.connect("auto")).client
        assert served.project.portal.start_task_soon(listen, client).result(30) == {
            "ToolsListChanged",
            "PromptsListChanged",
        }
        for inbox in inboxes:
            heard = {inbox.get(timeout=30) for _ in range(2)}
            assert heard == {ToolListChangedNotification, PromptListChangedNotification}


def test_the_manuals_hook_and_signal_work(served):
    served.project.workflow("ship", examples("http.md", "yaml")[0])
    script = next(each for each in examples("http.md", "sh") if "/signals/" in each).replace(
        "http://127.0.0.1:8765", served.url
    )
    done = subprocess.run(
        ["sh", "-e"], input=script, env=served.project.env, capture_output=True, text=True, timeout=60
    )
    assert json.loads(done.stdout)["result"] == "Order 1042 is paid: 19.5"


def test_a_made_token_is_shown_once_and_a_stop_cancels_nothing(project, era):
    project.workflow("long", WORKFLOWS["long"])
    project.workflow("gated", WORKFLOWS["gated"])
    project.workflow(
        "tell",
        "inputs: {status: string}\nsteps: [{id: a, type: write_file, path: told, content: '${{ inputs.status }}'}]",
    )
    project.configure("notify: tell")
    served = Served(project, token=None)
    assert len(served.token) >= 32
    assert served.token not in served.post(f"/hooks/{served.token}").text
    served.post("/hooks/gated")
    assert eventually(lambda: project.read("told")) == "waiting"  # nobody attends a hook's run
    in_session = rpc("tools/call", name="long", arguments={"id": "began"}), open_session(served)
    with send_and_hold(served, *(in_session if era == "legacy" else stateless_call("long", id="began"))):
        eventually((project.dir / "began").exists)
        served.process.terminate()
        project.write("began.go", "")
        assert served.process.wait(30) == 0
    assert served.process.stderr.read() == ""
    [run] = project.call("workflow_status", workflow="long")["runs"]
    assert project.call("workflow_status", run=run["run"], wait=30)["status"] == "succeeded"


def test_a_bad_or_taken_address_is_refused(served):
    assert served.project.cli_json("serve", "--http", "localhost")["error"]["code"] == "bad_arguments"
    taken = served.project.cli_json("serve", "--http", served.url.removeprefix("http://"))["error"]
    assert (taken["code"], "in use" in taken["message"]) == ("cannot_listen", True)
