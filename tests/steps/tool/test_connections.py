"""Server entries, and the life of a connection."""

import os
import signal

import pytest

from support.processes import all_gone
from support.project import eventually
from support.toolboxes import OLD_SERVER, TOKEN, WebToolbox, call, configure, stdio_entry

ALL_WAYS = ["stdio sessions", "stdio stateless", "http sessions", "http stateless"]
CALL_WAIT_CALL = """
    description: Relies on the server's state across a wait.
    steps:
      - {id: before, type: tool, tool: box.about}
      - {id: pause, type: ask, message: Go on, schema: {type: boolean}}
      - {id: after, type: tool, tool: box.about, on_error: continue}
      - {id: again, type: tool, tool: box.about}
    result:
      error: ${{ steps.after.error }}
      same_server: ${{ steps.before.data.pid == steps.again.data.pid }}
"""


@pytest.mark.parametrize("box", ALL_WAYS, indirect=True)
def test_one_connection_carries_large_replies_cancels_and_list_changes(project, box):
    about = project.result(call("box.about"))
    assert about["era"] == box

    assert project.result("""
        description: A large reply.
        steps: [{id: large, type: tool, tool: box.large, args: {size: 20000000}}]
        result: ${{ size(steps.large.text) }}
    """) == 20_000_000  # fmt: skip

    project.workflow("stuck", call("box.meet", mine=f"stuck {box}", theirs="never"))
    run = project.call("workflow_start", workflow="stuck", wait=0)["run"]
    project.result(call("box.meet", {"timeout": 20}, mine="watcher", theirs=f"stuck {box}"))
    project.call("workflow_control", run=run, action="cancel")
    project.result(call("box.meet", {"timeout": 20}, mine="watcher", theirs=f"cancelled stuck {box}"))

    project.result(call("box.learn", name=box, kind="number", announce=False))
    assert project.result(call(f"box.{box}", value=1.5)) == {"value": 1.5}
    project.result(call("box.learn", name=box, kind="string", announce=True))
    eventually(lambda: project.run(call(f"box.{box}", value=1.5)).get("result") == {"value": "1.5"})

    assert project.result(call("box.about"))["pid"] == about["pid"]


def test_a_program_gets_its_entry_with_variables_filled_in(project):
    project.env |= {"TOOLBOX_INHERITED": "yes", "COLOUR": "red"}
    project.write(project.home / "secrets.env", "SHAPE=round")
    entry = stdio_entry(
        "stateless",
        8080,
        "${COLOUR} ${env:COLOUR} ${SIZE:-small} $COLOUR",
        env={"TOOLBOX_PORT": 80, "TOOLBOX_SHAPE": "${SHAPE}"},
        type="stdio",
        autoApprove=["about"],
    )
    configure(project, box=entry)
    about = project.result(call("box.about"))
    assert about["argv"] == ["8080", "red red small $COLOUR"]
    assert about["env"].keys() == {"TOOLBOX_INHERITED", "TOOLBOX_PORT", "TOOLBOX_SHAPE"}
    assert about["env"]["TOOLBOX_PORT"] == "80"
    assert about["cwd"] == str(project.dir)


def test_a_variable_in_a_header_is_sent_and_masked(project, web_toolbox):
    project.env["PASS"] = TOKEN
    configure(project, box=web_toolbox.entry("stateless", token="${PASS}"))
    said = project.result(call("box.say", text=f"it is {TOKEN}"))
    assert said.startswith("it is ")
    assert TOKEN not in said


def test_the_older_http_transport_works_when_named(project, web_toolbox):
    configure(project, box=web_toolbox.entry("sse", type="sse"))
    assert project.result(call("box.say", text="hello")) == "hello"


def test_an_early_server_works_and_is_started_anew_when_its_entry_changes(project):
    configure(project, **{"old.one": OLD_SERVER})
    assert project.result(call("old.one.cut.text")) == "cut ?"
    configure(project, **{"old.one": OLD_SERVER | {"env": {"GREETING": "changed"}}})
    assert project.result(call("old.one.cut.text")) == "changed ?"


@pytest.mark.parametrize(
    ("entry", "code", "words"),
    [
        ({"command": "no-such-server"}, "server_unavailable", "No such file or directory: no-such-server"),
        ({"command": "sh", "args": ["${UNSET}"]}, "missing_variable", "needs the variable UNSET"),
        ({"command": "sh", "disabled": True}, "server_disabled", "'box' is disabled"),
    ],
)
def test_a_server_that_cannot_start_says_why(project, entry, code, words):
    configure(project, box=entry)
    error = project.error(call("box.echo"))
    assert error["code"] == code
    assert words in error["message"]


def test_a_failed_start_shows_the_end_of_stderr_without_secrets(project, capfd):
    project.env["API_TOKEN"] = "hunter2-hunter2"
    script = 'seq 100000 >&2; echo "bad token $API_TOKEN here" >&2; exit 2'
    configure(project, box={"command": "sh", "args": ["-c", script]})
    message = project.error(call("box.echo"))["message"]
    assert "it exited with code 2" in message
    assert "100000\nbad token " in message
    assert "hunter2" not in message
    assert capfd.readouterr().err == ""


def test_refused_credentials_are_named(project, web_toolbox):
    configure(project, box=web_toolbox.entry("sessions", token="wrong"))
    error = project.error(call("box.echo"))
    assert error["code"] == "server_unavailable"
    assert "HTTP 401" in error["message"]


@pytest.mark.parametrize(
    ("entry", "words"), [({"command": "sh", "arg": []}, "arg"), ({"args": []}, "needs either `command`")]
)
def test_a_mistake_in_an_entry_is_reported(project, entry, words):
    configure(project, box=entry)
    project.workflow("job", call("box.echo"))
    done = project.cli("run", "job")
    assert done.returncode == 2
    assert words in done.stdout + done.stderr


def test_a_start_that_hangs_ends_with_the_steps_timeout(project):
    configure(project, box={"command": "sh", "args": ["-c", "echo $$ > pid; exec sleep 600"]})
    assert project.error(call("box.echo", {"timeout": "300ms"}))["code"] == "timeout"
    all_gone([int(project.read("pid"))])


@pytest.mark.parametrize("box", ["stdio sessions"], indirect=True)
def test_a_death_fails_the_call_in_flight_and_the_next_call_of_each_run_that_used_it(project, box):
    child = project.result(call("box.start_child"))["pid"]
    paused = project.run(CALL_WAIT_CALL)

    error = project.error(call("box.crash", last_words="out of cheese"))
    assert error["code"] == "server_lost"
    assert "it exited with code 3; it last wrote:\nout of cheese" in error["message"]
    all_gone([child])

    assert project.result(call("box.say", text="a new run")) == "a new run"
    result = project.call("workflow_answer", run=paused["run"], id="pause", answer=True)["result"]
    assert result["error"]["code"] == "server_lost"
    assert result["same_server"] is False


@pytest.mark.parametrize("box", ["stdio stateless"], indirect=True)
def test_a_server_killed_between_steps_is_not_replaced_in_silence(project, box):
    pid = project.result(call("box.about"))["pid"]
    paused = project.run(CALL_WAIT_CALL)
    os.kill(pid, signal.SIGKILL)
    all_gone([pid])
    result = project.call("workflow_answer", run=paused["run"], id="pause", answer=True)["result"]
    assert "killed by signal 9" in result["error"]["message"]


def test_a_web_servers_restart_fails_only_runs_that_had_a_session(project):
    with WebToolbox() as toolbox:
        configure(project, box=toolbox.entry("sessions"))
        paused = project.run(CALL_WAIT_CALL)
        toolbox.restart()
        assert project.result(call("box.count", key="new run")) == {"count": 1}
        result = project.call("workflow_answer", run=paused["run"], id="pause", answer=True)["result"]
    assert result["error"]["code"] == "server_lost"
    assert result["same_server"] is False


@pytest.mark.parametrize("box", ["stdio stateless"], indirect=True)
def test_stopping_flowtool_ends_the_servers_whole_process_group(project, box):
    server = project.result(call("box.about"))["pid"]
    child = project.result(call("box.start_child"))["pid"]
    project.restart()
    all_gone([server])
    all_gone([child])
