import shutil

import psutil
import pytest

from support.processes import GRANDCHILDREN, all_gone, pids_in


@pytest.mark.parametrize("text", ["a; touch x", "$(touch x)", "`touch x`", "it's", '"', "-n", "*", "a\nb"])
def test_values_arrive_as_those_characters(project, text):
    result = project.result(
        """
        inputs: {t: string}
        steps:
          - {id: argv, type: script, run: [printf, "%s", "${{ inputs.t }}"]}
          - {id: env, type: script, run: 'printf %s "$T"', env: {T: "${{ inputs.t }}"}}
          - {id: args, type: script, shell: sh, run: 'printf %s "$1"', args: ["${{ inputs.t }}"]}
          - {id: stdin, type: script, run: cat, stdin: "${{ inputs.t }}"}
          - {id: python, type: script, shell: python, run: "import sys; print(sys.argv[1])", args: ["${{ inputs.t }}"]}
        result: ${{ [steps.argv.text, steps.env.text, steps.args.text, steps.stdin.text, steps.python.text] }}
        """,
        t=text,
    )
    assert result == [text] * 5
    assert not (project.dir / "x").exists()


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_node_gets_its_arguments_even_when_they_look_like_options(project):
    step = "{id: a, type: script, shell: node, run: 'console.log(process.argv[1])', args: [--version]}"
    assert project.result(f"steps: [{step}]") == "--version"


def test_source_may_hold_no_expression(project):
    [issue] = project.issues("inputs: {t: string}\nsteps: [{id: a, type: script, run: 'echo ${{ inputs.t }}'}]")
    assert (issue["code"], issue["line"]) == ("expression_in_source", 2)


@pytest.mark.parametrize(
    ("keys", "name"), [("env: {BIG: '${{ steps.a.text }}'}", "env.BIG"), ("args: [x, '${{ steps.a.text }}']", "args.1")]
)
def test_a_value_too_large_to_pass_is_named(project, keys, name):
    error = project.error(
        f"steps: [{{id: a, type: script, run: seq 999999}}, {{id: b, type: script, run: pwd, {keys}}}]"
    )
    assert error["code"] == "too_large"
    assert all(word in error["message"] for word in (name, "stdin", ".path"))


def test_a_failure_gives_the_code_and_keeps_the_output(project):
    reply = project.run(
        """
        steps:
          - {id: a, type: script, run: "echo out; echo why >&2; exit 3", on_error: continue}
          - {id: b, type: script, run: "exit 1", ok_codes: [0, 1]}
        result: ${{ [steps.a.status, steps.a.text, steps.a.stderr, steps.a.exit_code, steps.a.error, steps.b.status] }}
        """
    )
    assert reply["result"] == [
        "failed",
        "out",
        "why",
        3,
        {"code": "exit_code", "message": "exit code 3: why"},
        "succeeded",
    ]
    assert [each["step"] for each in reply["warnings"]] == ["a"]


@pytest.mark.parametrize(
    ("keys", "code", "words"),
    [
        ("run: 'false | cat; echo on'", "exit_code", "exit code 1"),
        ("run: 'yes | head -1'", "exit_code", "closed pipe"),
        ("run: 'kill -9 $$'", "exit_code", "Killed"),
        ("run: [no-such-program]", "program_not_found", "no-such-program"),
        ("run: [git log]", "program_not_found", "item of its own"),
        ("run: pwd, cwd: nowhere", "file_not_found", "nowhere"),
        ('run: [echo, "a\\0b"]', "bad_value", "null byte"),
    ],
)
def test_failures_name_their_cause(project, keys, code, words):
    error = project.error(f"steps: [{{id: a, type: script, {keys}}}]")
    assert error["code"] == code
    assert words in error["message"]


def test_it_runs_in_the_project_with_the_servers_environment(project):
    project.env["FROM_SERVER"] = "yes"
    (project.dir / "sub").mkdir()
    result = project.result(
        """
        env: {A: top, B: top}
        steps:
          - {id: a, type: script, run: 'echo "$PWD $FROM_SERVER $A $B"', env: {B: own}}
          - {id: b, type: script, run: pwd, cwd: sub}
        result: ${{ [steps.a.text, steps.b.text] }}
        """
    )
    assert result == [f"{project.dir} yes top own", str(project.dir / "sub")]


def test_bytes_that_are_not_text_pass_exactly_by_path(project):
    result = project.result(
        r"""
        steps:
          - {id: a, type: script, run: printf 'a\377b'}
          - {id: b, type: script, run: [od, -An, -tx1], stdin_file: "${{ steps.a.path }}"}
        result: ${{ [steps.a.text, steps.b.text.trim()] }}
        """
    )
    assert result == ["a\ufffdb", "61 ff 62"]


def test_a_timeout_ends_the_whole_process_tree(project):
    project.write("tree.sh", GRANDCHILDREN)
    assert project.error("steps: [{id: a, type: script, run: [bash, tree.sh], timeout: 1s}]")["code"] == "timeout"
    all_gone(pids_in(project))


def test_a_cancel_ends_the_whole_process_tree(project):
    project.write("tree.sh", GRANDCHILDREN)
    project.workflow("tree", "steps: [{id: a, type: script, run: [bash, tree.sh]}]")
    run = project.call("workflow_start", workflow="tree", wait=0)["run"]
    pids = pids_in(project)
    assert project.call("workflow_control", run=run, action="cancel")["status"] == "cancelled"
    all_gone(pids)


def test_a_daemon_that_a_step_starts_neither_holds_it_up_nor_dies_with_it(project):
    daemon = psutil.Process(int(project.result("steps: [{id: a, type: script, run: 'sleep 60 & echo $!'}]")))
    assert daemon.status() != psutil.STATUS_ZOMBIE
    daemon.kill()


def test_a_child_never_touches_the_protocol(project, era):
    project.workflow(
        "noisy",
        """
        steps:
          - id: a
            type: script
            run: |
              cat
              echo '{"jsonrpc": "2.0", "id": 1, "result": {}}'
              echo noise >&2
        """,
    )
    with project.connect(era) as session:
        assert [session.call("noisy")["result"][:10] for _ in range(2)] == ['{"jsonrpc"'] * 2


def test_no_step_gets_the_consoles_token(project):
    project.env["FLOWTOOL_CONSOLE_TOKEN"] = "answers-as-a-person"
    assert project.result("steps: [{id: a, type: script, run: 'echo ${#FLOWTOOL_CONSOLE_TOKEN}'}]") == "0"


def test_the_file_of_a_small_output_is_written_anew_if_it_has_lost_its_bytes(project):
    reply = project.run(
        """
        steps:
          - {id: a, type: value, value: kept}
          - {id: first, type: script, run: [cat, "${{ steps.a.path }}"]}
          - {id: q, type: ask, message: Go on?}
          - {id: again, type: script, run: [cat, "${{ steps.a.path }}"]}
        """
    )
    for file in project.home.rglob("outputs/*"):
        file.chmod(0o600)
        file.write_bytes(b"")
    assert project.call("workflow_answer", run=reply["run"], answer="yes")["result"] == "kept"
