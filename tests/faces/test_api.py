"""The Python API."""

import asyncio
import subprocess
import sys

import pytest

from flowtool import api
from support.manual import examples
from support.project import eventually
from support.scripts import until_exists

GATED = "steps: [{id: ok, type: approval, message: Go}, {id: act, type: script, run: echo >> acted}]"
LONG = (
    f"steps: [{{id: a, type: script, run: 'touch began; {until_exists('go')}'}}, {{id: b, type: script, run: echo b}}]"
)


@pytest.fixture
def call(project):
    """Calls a method of one open `api.Project`."""
    with project.portal.wrap_async_context_manager(api.Project(project.dir, environ=project.env)) as opened:
        yield lambda method, *given, **named: project.portal.call(lambda: getattr(opened, method)(*given, **named))


def test_the_public_names_are_these():
    assert api.__all__ == ["FlowError", "Project", "Reply", "Workflow"]
    assert [name for name in dir(api.Project) if name[0] != "_"] == [
        "answer",
        "cancel",
        "list",
        "read",
        "run",
        "status",
    ]


def test_the_manuals_program_runs(project):
    project.workflow("split_bill", examples("python.md", "yaml")[0])
    program = project.write("main.py", examples("python.md", "python")[0])
    done = subprocess.run(
        [sys.executable, program], cwd=project.dir, env=project.env, capture_output=True, text=True, timeout=60
    )
    assert (done.stdout, done.stderr) == (examples("python.md", "text")[0], "")


def test_it_lists_what_can_be_run(project, call):
    project.workflow("typed", "inputs: {n: integer}\noutput_schema: integer\nsteps: [{id: a, type: value, value: 1}]")
    project.workflow("hidden", f"expose: false\n{GATED}")
    project.workflow("broken", "steps: 1")
    [typed] = call("list")
    assert (typed.name, typed.input_schema["required"], typed.output_schema) == ("typed", ["n"], {"type": "integer"})


def test_only_a_caller_that_speaks_for_a_person_can_approve(project, call):
    project.configure("policy: {unattended_answers: true}")
    project.workflow("gated", GATED)
    run = call("run", "gated")["run"]
    with pytest.raises(api.FlowError) as refused:
        call("answer", run, "ok", {"approved": True})
    assert (refused.value.code, project.read("acted")) == ("person_required", "")
    assert call("answer", run, "ok", {"approved": True}, by_person=True)["status"] == "succeeded"
    assert call("status", run, steps=True)["steps"][0]["answered_by"].startswith("a person, by the word of a program")


def test_a_large_result_is_read_whole_and_a_key_gives_the_same_run(project, call):
    project.workflow("many", "steps: [{id: a, type: value, value: '${{ lists.range(9000) }}'}]")
    reply = call("run", "many", idempotency_key="once")
    assert "result_preview" in reply
    assert call("read", reply["run"]) == list(range(9000))
    assert call("run", "many", idempotency_key="once")["run"] == reply["run"]


def test_a_run_is_cancelled_by_name_or_with_its_call(project, call):
    project.workflow("long", LONG)
    assert call("cancel", call("run", "long", wait=0)["run"])["status"] == "cancelled"
    (project.dir / "began").unlink(missing_ok=True)

    async def give_up():
        async with api.Project(project.dir, environ=project.env) as opened:
            running = asyncio.create_task(opened.run("long"))
            while not (project.dir / "began").exists():
                await asyncio.sleep(0.01)
            running.cancel()
            await asyncio.wait([running])

    asyncio.run(give_up())
    eventually(lambda: [each["status"] for each in project.cli_json("status")["runs"]] == ["cancelled"] * 2)


def test_a_run_outlives_the_program_that_started_it(project):
    project.workflow("long", LONG)
    project.write("go", "")

    async def start():
        async with api.Project(project.dir, environ=project.env) as opened:
            return await opened.run("long", wait=0)

    assert project.call("workflow_status", run=asyncio.run(start())["run"], wait=30)["result"] == "b"


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (("run", "a_long_secret"), "unknown_workflow"),
        (("run", "hidden"), "not_exposed"),
        (("run", "gated", {"a_long_secret": 1}), "bad_arguments"),
        (("run", "gated", {"n": object()}), "bad_arguments"),
        (("run", "gated", [1]), "bad_arguments"),
        (("status", "a_long_secret"), "unknown_run"),
    ],
)
def test_a_refusal_is_raised_with_its_code_and_no_secret(project, call, arguments, code):
    project.write(project.home / "secrets.env", "WORD=a_long_secret")
    project.workflow("gated", GATED)
    project.workflow("hidden", f"expose: false\n{GATED}")
    with pytest.raises(api.FlowError) as refused:
        call(*arguments)
    assert refused.value.code == code
    assert "secret" not in str(refused.value)


@pytest.mark.parametrize("number", [float("nan"), float("inf")])
def test_a_number_that_json_lacks_is_refused(project, call, number):
    project.workflow("job", "inputs: {n: {type: number, default: 5}}\nsteps: [{id: a, type: value, value: 1}]")
    with pytest.raises(api.FlowError, match="not JSON"):
        call("run", "job", {"n": number})


def test_a_project_can_be_entered_again(project):
    project.workflow("job", "steps: [{id: a, type: value, value: 1}]")
    opened = api.Project(project.dir, environ=project.env)
    for _ in range(2):
        with project.portal.wrap_async_context_manager(opened):
            assert project.portal.call(opened.run, "job")["result"] == 1
