import json
import os
import pty
import select
import signal
import subprocess

import pytest

from support.processes import GRANDCHILDREN, all_gone, pids_in
from support.project import FLOWTOOL, eventually
from support.scripts import counted, until_exists

ECHO = """
    description: Gives its inputs back.
    inputs:
      text: string
      n: {type: integer, default: 1}
      tags: {type: array, default: []}
    steps: [{id: a, type: value, value: "${{ inputs }}"}]
"""
APPROVAL = """
    steps:
      - {id: ok, type: approval, message: "Deploy\\e[2J?", details: {to: production}}
      - {id: act, type: script, run: echo done}
"""


class Terminal:
    def __init__(self, project, *arguments):
        self._master, slave = pty.openpty()
        project.env["TERM"] = "xterm"
        self.process = project.spawn(*arguments, stdin=slave, stdout=slave, stderr=slave)
        os.close(slave)
        self.screen = ""
        self._read_to = 0

    def expect(self, text):
        while (found := self.screen.find(text, self._read_to)) < 0:
            assert select.select([self._master], [], [], 30)[0], self.screen
            self.screen += os.read(self._master, 4096).decode(errors="replace")
        self._read_to = found + len(text)

    def type(self, prompt, text):
        self.expect(prompt)
        os.write(self._master, text.encode() + b"\n")


def test_run_types_its_inputs_by_their_schemas_and_prints_only_the_result(project):
    project.workflow("echo", ECHO)
    done = project.cli("run", "echo", "-i", "text=007", "-i", "n=3", "--inputs", '{"tags": ["a"]}')
    assert (done.returncode, json.loads(done.stdout)) == (0, {"text": "007", "n": 3, "tags": ["a"]})
    assert done.stderr.startswith("a  succeeded")
    assert "\x1b" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["run", "fails"], 1, "workflows/fails.yaml:1: error: step a: exit code 1 [exit_code]"),
        (["run", "echo", "-i", "text=a", "-i", "n=many"], 2, "`n`"),
        (["run", "ecko"], 2, "Did you mean `echo`?"),
        (["run", "echo", "--inputs", "{"], 2, "not JSON"),
        (["run", "echo", "-i", "text=caf\udce9"], 2, "`text` is not UTF-8"),
        (["status", "\udce9"], 2, "is not UTF-8"),
        (["answer", "nope", "--value", "1", "--comment", "why"], 2, "--comment goes with"),
        (["status", "nope"], 2, "no run `nope`"),
        (["list", "--project", "nowhere"], 2, "does not exist"),
    ],
)
def test_exit_codes_and_messages(project, arguments, code, words):
    project.workflow("echo", ECHO)
    project.workflow("fails", "steps: [{id: a, type: script, run: 'false'}]")
    done = project.cli(*arguments)
    assert (done.returncode, done.stdout) == (code, "")
    assert words in done.stderr


def in_a_shell(project, rest):
    command = ["sh", "-c", f'"$@" {rest}', "sh", *FLOWTOOL]
    return subprocess.run(command, cwd=project.dir, env=project.env, capture_output=True, text=True, timeout=120)


def test_inputs_on_standard_input_are_utf8_or_refused(project):
    project.workflow("echo", ECHO)
    project.write("marked.json", '{"text": "café"}'.encode("utf-8-sig"))
    project.write("latin.json", '{"text": "café"}'.encode("latin-1"))
    assert json.loads(in_a_shell(project, "run echo --inputs - < marked.json").stdout)["text"] == "café"
    assert "not UTF-8, at byte 13" in in_a_shell(project, "run echo --inputs - < latin.json").stderr


@pytest.mark.parametrize(("last", "code"), [("true", 0), ("false", 1)])
def test_a_reader_that_leaves_changes_neither_the_run_nor_the_exit_code(project, last, code):
    project.workflow(
        "job",
        f"steps: [{{id: a, type: value, value: 1}}, {{id: b, type: script, run: '{until_exists('go')}'}},"
        f" {{id: c, type: script, run: 'echo c | tee log; {last}'}}]",
    )
    process = project.spawn("run", "job", stderr=subprocess.STDOUT)
    process.stdout.readline()
    process.stdout.close()
    project.write("go", "")
    assert (process.wait(30), project.read("log")) == (code, "c\n")


def test_closed_streams_are_taken_as_empty(project):
    project.workflow("job", "steps: [{id: a, type: script, run: echo a | tee log}]")
    assert (in_a_shell(project, "run job <&- >&- 2>&-").returncode, project.read("log")) == (0, "a\n")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
@pytest.mark.parametrize("command", ["list", "status nope --json"])
def test_output_that_cannot_be_written_is_an_error(project, command):
    project.workflow("echo", ECHO)
    done = in_a_shell(project, f"{command} > /dev/full")
    assert done.returncode == 2
    assert done.stderr == "error: standard output can't be written: No space left on device [file_error]\n"


def test_a_size_just_under_a_unit_is_rounded_up_to_it(project):
    project.workflow("job", "steps: [{id: a, type: script, run: head -c 999700 /dev/zero}]\nresult: done")
    assert project.cli("run", "job").stderr.splitlines()[0].endswith("  1 MB")


def test_list_shows_each_workflow_and_the_broken_files(project):
    project.workflow("echo", ECHO)
    project.workflow("bad", "steps: 1")
    done = project.cli("--project", project.dir, "list")
    assert done.stdout == "echo(text, n?, tags?)  Gives its inputs back.\n"
    assert done.stderr.startswith("workflows/bad.yaml:1: broken:")


def test_init_adds_a_workflow_that_runs_and_overwrites_nothing(project):
    [created, *_] = sorted(project.cli_json("init")["created"], key=len)
    assert project.cli("run", "todos").returncode == 0
    project.write(created, "mine")
    assert project.cli_json("init") == {"created": []}
    assert project.read(created) == "mine"


def test_without_a_terminal_a_persons_wait_stays_open_unless_the_policy_says(project):
    project.workflow("deploy", APPROVAL)
    waiting = project.cli("run", "deploy", "--json")
    run = json.loads(waiting.stdout)["run"]
    assert waiting.returncode == 3
    assert project.cli_json("answer", run, "--approve")["error"]["code"] == "person_required"
    project.configure("policy: {unattended_answers: true}")
    done = project.cli("answer", run, "ok", "--approve")
    assert (done.returncode, done.stdout) == (0, "done\n")
    assert "unattended_answers" in project.cli("status", run).stdout


def test_run_prompts_at_a_terminal_and_shows_the_details_as_plain_text(project):
    project.workflow("deploy", APPROVAL)
    terminal = Terminal(project, "run", "deploy")
    terminal.expect('"to": "production"')
    terminal.type("approved [y/n]: ", "maybe")
    terminal.type("approved [y/n]: ", "y")
    terminal.type("comment [optional]: ", "")
    terminal.expect("answered by a person, at a terminal")
    terminal.expect("done")
    assert terminal.process.wait(30) == 0
    assert "\x1b[2J" not in terminal.screen


def test_the_question_is_repeated_after_long_details(project):
    project.workflow(
        "deploy", "steps: [{id: ok, type: approval, message: Deploy?, details: '${{ lists.range(200) }}'}]"
    )
    terminal = Terminal(project, "run", "deploy")
    terminal.expect("199")
    terminal.expect("ok: Deploy?")
    terminal.type("approved [y/n]: ", "n")
    terminal.type("comment [optional]: ", "")
    assert terminal.process.wait(30) == 1


def test_answer_at_a_terminal_asks_again_after_a_bad_answer(project):
    run = project.run("steps: [{id: q, type: ask, message: How many?, schema: {type: integer, minimum: 5}}]")["run"]
    terminal = Terminal(project, "answer", run)
    terminal.type("answer: ", "1")
    terminal.expect("minimum")
    terminal.type("answer: ", "7")
    assert terminal.process.wait(30) == 0
    assert project.call("workflow_status", run=run)["result"] == 7


def test_ctrl_c_cancels_the_run_in_hand(project):
    project.write("tree.sh", GRANDCHILDREN)
    project.workflow(
        "tree",
        "steps: [{id: a, type: script, run: [bash, tree.sh]}]\nfinally: [{id: f, type: script, run: touch cleaned}]",
    )
    process = project.spawn("run", "tree")
    pids = pids_in(project)
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130
    all_gone(pids)
    assert (project.dir / "cleaned").exists()
    assert project.cli_json("status")["runs"][0]["status"] == "cancelled"


def test_follow_shows_a_running_scripts_output_masked_and_cancel_reaches_another_process(project):
    project.env["A_TOKEN"] = "very-secret-value"
    project.workflow("talk", f"steps: [{{id: a, type: script, run: 'echo got $A_TOKEN; {until_exists('go')}'}}]")
    run = project.call("workflow_start", workflow="talk", wait=0)["run"]
    following = project.spawn("status", run, "--follow")
    assert following.stderr.readline() == b"a | got ***\n"
    assert project.cli_json("cancel", run)["status"] == "cancelled"
    assert following.wait(30) == 1


def test_retry_and_reuse_carry_the_run_on_themselves(project):
    project.workflow(
        "job",
        f"steps: [{{id: a, type: script, run: '{counted('a')}'}}, {{id: b, type: script, run: '{counted('b', 3)}'}}]",
    )
    run = project.cli_json("run", "job")["run"]
    assert project.cli("retry", run).returncode == 1
    assert project.cli("run", "job", "--reuse", run).stdout == "3\n"
    assert project.read("a") == "\n"


def test_run_stays_through_a_sleep_and_a_worker_wakes_a_run_that_has_no_process(project):
    project.workflow(
        "nap", "steps: [{id: z, type: sleep, duration: 1.2s}, {id: a, type: script, run: echo woke | tee -a log}]"
    )
    assert project.cli("run", "nap").stdout == "woke\n"
    project.call("workflow_start", workflow="nap", wait=0.1)
    project.restart()
    worker = project.spawn("worker")
    assert b"Carrying on" in worker.stderr.readline()
    eventually(lambda: project.read("log") == "woke\nwoke\n")
    worker.terminate()
    assert worker.wait(30) == 0


@pytest.mark.parametrize("command", ["worker", "console --no-open --port 0", "serve --http 127.0.0.1:0"])
def test_a_stop_that_comes_as_soon_as_it_says_it_is_up_ends_it_cleanly(project, command):
    process = project.spawn(*command.split())
    process.stderr.readline()
    process.terminate()
    assert process.wait(30) == 0
    assert b"Traceback" not in process.stderr.read()
