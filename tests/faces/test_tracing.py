"""Spans, as an OTLP receiver gets them."""

import json
import socket
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from support import models
from support.served import Served
from support.web import Reply, Web

ONE = "steps: [{id: a, type: script, run: 'echo ${TRACEPARENT-none}'}]"
CALLER_TRACE, CALLER_SPAN = "ab" * 16, "cd" * 8
CALLER = f"00-{CALLER_TRACE}-{CALLER_SPAN}-01"
SERVER = """
    from mcp import MCPError
    from mcp.server.mcpserver import Context, MCPServer

    server = MCPServer("traced")

    @server.tool()
    def where(ctx: Context) -> str:
        return ctx.request_context.meta["traceparent"]

    @server.tool()
    def refuse(text: str) -> str:
        raise MCPError(-32602, f"won't take {text}")

    server.run()
"""


@dataclass
class Span:
    name: str
    trace: str
    id: str
    parent: str
    attributes: dict
    failed: bool
    service: str


class Receiver(Web):
    def sent(self):
        return [request.body for request in self.sent_to("/v1/traces")]

    def spans(self):
        return [
            Span(
                span.name,
                span.trace_id.hex(),
                span.span_id.hex(),
                span.parent_span_id.hex(),
                plain(span.attributes),
                span.status.code == span.status.STATUS_CODE_ERROR,
                plain(resource.resource.attributes)["service.name"],
            )
            for body in self.sent()
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans
            for scope in resource.scope_spans
            for span in scope.spans
        ]

    def named(self, name):
        [span] = [each for each in self.spans() if each.name == name]
        return span

    def nesting(self):
        """Each step's path with that of its parent span, which is `run` for the run's."""
        spans = self.spans()
        paths = {
            each.id: each.attributes.get("flowtool.step.path", "run")
            for each in spans
            if "flowtool.run.id" in each.attributes
        }
        assert len({each.id for each in spans}) == len(spans)
        return sorted((paths[each.id], paths[each.parent]) for each in spans if "flowtool.step.path" in each.attributes)


def plain(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


def header_of(span):
    return ["00", span.trace, span.id]


@pytest.fixture
def receiver(project):
    with Receiver() as receiver:
        project.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = receiver.url
        yield receiver


def test_spans_nest_as_the_steps_do_across_processes(project, receiver):
    project.workflow("child", "steps: [{id: c, type: script, run: 'true'}]")
    project.workflow(
        "outer",
        """
        steps:
          - id: each
            type: group
            for_each: [1, 2]
            steps: [{id: call, type: workflow, workflow: child}]
          - id: block
            type: group
            steps:
              - {id: before, type: script, run: 'true'}
              - {id: which, type: ask, message: Which, schema: integer}
              - {id: again, type: loop, until: index == 1, steps: [{id: v, type: value, value: 1}]}
              - id: flaky
                type: script
                run: exit 3
                retry: {attempts: 2, delay: 0}
                recover: true
                on_error: [{id: mend, type: script, run: 'true'}]
        """,
    )
    run = project.cli_json("run", "outer")["run"]
    assert project.cli_json("answer", run, "--value", "1")["status"] == "succeeded"
    items = [
        pair
        for n in (0, 1)
        for pair in [
            (f"each[{n}]", "each"),
            (f"each[{n}]/call", f"each[{n}]"),
            (f"each[{n}]/call/c", f"each[{n}]/call"),
        ]
    ]
    inside = [(path, "block") for path in ("before", "which", "again", "flaky", "flaky", "mend")]
    rounds = [("again[0]/v", "again"), ("again[1]/v", "again")]
    assert receiver.nesting() == sorted([("each", "run"), ("block", "run"), *items, *inside, *rounds])
    root = receiver.named("invoke_workflow outer")
    assert (root.parent, root.service, root.attributes["flowtool.run.id"]) == ("", "flowtool", run)
    assert {each.trace for each in receiver.spans()} == {root.trace}
    failed = [
        (each.attributes["flowtool.step.attempt"], each.attributes["error.type"])
        for each in receiver.spans()
        if each.failed
    ]
    assert failed == [(1, "exit_code"), (2, "exit_code")]


def test_the_trace_comes_from_the_caller_goes_on_downstream_and_holds_no_data(project, receiver):
    project.env |= {"SHOP_TOKEN": "marker-of-a-secret", "OTEL_SERVICE_NAME": "shop"}
    project.write("server.py", SERVER)
    project.write(
        "flowtool.yaml", json.dumps({"mcp_servers": {"s": {"command": sys.executable, "args": ["server.py"]}}})
    )
    receiver.on("/api", Reply({"said": "marker-of-a-response"}))
    project.workflow(
        "chain",
        f"""
        inputs: {{text: string}}
        steps:
          - {{id: sh, type: script, run: 'echo $TRACEPARENT'}}
          - {{id: get, type: http, url: "{receiver.url}/api?q=${{{{ inputs.text }}}}", auth: {{bearer: "${{{{ secrets.SHOP_TOKEN }}}}"}}}}
          - {{id: where, type: tool, tool: s.where}}
          - {{id: refuse, type: tool, tool: s.refuse, args: {{text: "${{{{ inputs.text }}}}"}}, on_error: continue}}
          - {{id: end, type: stop, error: "${{{{ [inputs.text, steps.get.data] }}}}"}}
        """,
    )
    served = Served(project)
    with served.connect("auto") as session:
        call = session.portal.start_task_soon(
            lambda: session.client.call_tool("chain", {"text": "marker-of-an-input"}, meta={"traceparent": CALLER})
        )
        reply = call.result(60).structured_content
        session.call("marker-of-a-secret")
        printed, seen, refusal = session.call(
            "workflow_read", run=reply["run"], expr="[steps.sh.text, steps.where.text, steps.refuse.error.message]"
        )["value"]
    project.workflow("one", ONE)
    served.post("/hooks/one?wait=30", headers={"traceparent": CALLER})
    served.stop()
    project.restart()
    call, root, sent = map(receiver.named, ["tools/call chain", "invoke_workflow chain", "MCP send tools/call where"])
    assert (call.trace, call.parent, root.parent, root.service) == (CALLER_TRACE, CALLER_SPAN, call.id, "shop")
    assert (root.failed, root.attributes["error.type"]) == (True, "stopped")
    assert receiver.named("invoke_workflow one").parent == CALLER_SPAN
    assert printed.split("-")[:3] == header_of(receiver.named("script sh"))
    assert receiver.sent_to("/api")[0].headers["traceparent"].split("-")[:3] == header_of(receiver.named("http get"))
    assert (seen.split("-")[:3], sent.parent) == (header_of(sent), receiver.named("tool where").id)
    assert "marker-of-an-input" in refusal
    assert b"marker" not in b"".join(receiver.sent())


def run_a_judged_agent(project):
    project.write("notes.txt", "marker-of-a-file")
    project.workflow(
        "reads",
        "steps: [{id: helper, type: agent, prompt: marker-of-a-prompt, tools: [read_file], verify: {judge: marker-of-a-claim}}]",
    )
    with models.Scripted() as model:
        model.says(models.call("read_file", path="notes.txt"), "marker-of-an-answer", models.verdicts("pass"))
        project.configure(json.dumps({"models": {"default": model.entry()}}))
        reply = project.cli_json("run", "reads")
    assert reply.get("result") == "marker-of-an-answer", reply


def test_an_agents_turns_calls_and_judge_are_under_its_span(project, receiver):
    run_a_judged_agent(project)
    inside = [(path, "helper") for path in ("helper", "helper", "helper/judge", "helper/read_file[0]")]
    assert receiver.nesting() == sorted([("helper", "run"), *inside, ("helper/judge", "helper/judge")])
    assert b"marker" not in b"".join(receiver.sent())


def test_each_model_call_is_under_its_turn(project, receiver):
    run_a_judged_agent(project)
    names = {each.id: each.name for each in receiver.spans()}
    chats = [each for each in receiver.spans() if each.attributes.get("gen_ai.operation.name") == "chat"]
    assert [names[each.parent] for each in chats] == ["agent helper turn", "agent helper turn", "judge judge turn"]
    assert chats[0].attributes["gen_ai.usage.input_tokens"] == models.INPUT_TOKENS


def test_a_retried_run_gets_a_second_span_in_the_same_trace(project, receiver):
    project.workflow("twice", "steps: [{id: g, type: group, steps: [{id: a, type: script, run: 'test -e go'}]}]")
    run = project.cli_json("run", "twice")["run"]
    project.write("go", "")
    project.cli("retry", run)
    assert receiver.nesting() == [("a", "g"), ("a", "g"), ("g", "run"), ("g", "run")]
    first, second = (each for each in receiver.spans() if each.name == "invoke_workflow twice")
    assert (first.failed, second.failed, first.trace) == (True, False, second.trace)


def test_a_large_run_keeps_its_blocks_and_only_so_many_pure_steps(project, receiver):
    project.workflow(
        "many", "steps: [{id: g, type: group, for_each: lists.range(1100), steps: [{id: v, type: value, value: 1}]}]"
    )
    project.cli("run", "many")
    assert Counter(each.name for each in receiver.spans()) == {
        "invoke_workflow many": 1,
        "group g": 1101,
        "value v": 1000,
    }


def test_a_caller_that_does_not_sample_is_followed(project, receiver):
    project.env["TRACEPARENT"] = CALLER.removesuffix("01") + "00"
    project.workflow("one", ONE)
    _, trace, _, flags = project.cli_json("run", "one")["result"].split("-")
    assert (trace, flags, receiver.sent()) == (CALLER_TRACE, "00", [])


@pytest.mark.parametrize(
    "setting", [{"OTEL_EXPORTER_OTLP_ENDPOINT": ""}, {"OTEL_SDK_DISABLED": "true"}, {"OTEL_TRACES_EXPORTER": "none"}]
)
def test_switched_off_it_loads_nothing(project, receiver, setting):
    project.env |= setting | {"PYTHONPROFILEIMPORTTIME": "1"}
    project.workflow("one", ONE)
    done = project.cli("run", "one")
    assert (done.stdout, receiver.sent()) == ("none\n", [])
    assert "flowtool.runtime.tracing" in done.stderr
    assert "opentelemetry" not in done.stderr


@pytest.mark.parametrize("trouble", ["grpc", "down", "no extra"])
def test_trouble_with_traces_is_told_and_stops_no_run(project, receiver, trouble):
    project.workflow("one", ONE)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        project.env |= {
            "grpc": {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"},
            "down": {
                "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}",
                "OTEL_EXPORTER_OTLP_TIMEOUT": "0.2",
            },
            "no extra": {
                "PYTHONPATH": str(
                    project.write("site/sitecustomize.py", "import sys; sys.modules['opentelemetry.sdk'] = None").parent
                )
            },
        }[trouble]
        done = project.cli("run", "one")
    assert done.returncode == 0
    assert done.stderr.count({"grpc": "http/protobuf", "down": "did not take", "no extra": "`otel`"}[trouble]) == 1


def test_a_program_with_its_own_provider_gets_the_spans_under_its_own(project):
    project.workflow("one", ONE)
    program = """
        import asyncio
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import SimpleSpanProcessor
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
        from flowtool.api import Project

        async def main():
            async with Project() as project:
                with trace.get_tracer("mine").start_as_current_span("mine"):
                    await project.run("one")

        trace.set_tracer_provider(provider := TracerProvider())
        provider.add_span_processor(SimpleSpanProcessor(kept := InMemorySpanExporter()))
        asyncio.run(main())
        names = {each.context.span_id: each.name for each in kept.get_finished_spans()}
        print([(each.name, names[each.parent.span_id]) for each in kept.get_finished_spans() if each.parent])
    """
    printed = subprocess.check_output(
        [sys.executable, project.write("main.py", program)], cwd=project.dir, env=project.env, text=True
    )
    assert printed == "[('script a', 'invoke_workflow one'), ('invoke_workflow one', 'mine')]\n"
