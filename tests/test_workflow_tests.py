"""`flowtool test`. A process runs many cases, so most behaviours are the named cases of one test file."""

import json
import re
import shutil
from textwrap import dedent

from support.project import REPOSITORY
from support.toolboxes import call, configure, stdio_entry


def write(project, workflow, cases, name="job"):
    project.workflow(name, workflow)
    project.workflow(f"{name}.test", cases)


def assert_all_pass(project, workflow, cases):
    write(project, workflow, cases)
    done = project.cli("test", "job")
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert done.stdout.endswith(f"\n{len(re.findall('(?m)^- name:', dedent(cases)))} passed\n")


def problems(reply):
    return {case["name"]: [each["message"] for each in case.get("failures", ())] for case in reply["cases"]}


def test_every_example_has_tests_that_pass_and_leave_no_run(project):
    shutil.copytree(REPOSITORY / "workflows", project.dir / "workflows")
    shutil.copy(REPOSITORY / "flowtool.yaml", project.dir)
    project.env["PATH"] = ""
    reply = project.cli_json("test")
    examples = {path.stem for path in (REPOSITORY / "workflows").glob("*.yaml") if "." not in path.stem}
    assert {case["workflow"] for case in reply["cases"]} == examples
    assert [case for case in reply["cases"] if case["status"] != "passed"] == []
    assert "issues" not in reply
    assert list(project.home.iterdir()) == []


def test_the_manuals_example_prints_what_it_shows(project):
    manual = (REPOSITORY / "docs/testing.md").read_text()
    for path, text in re.findall(r"```yaml\n# (\S+)\n(.*?)```", manual, re.DOTALL):
        project.write(path, text)
    [(arguments, printed)] = re.findall(r"```console\n\$ flowtool (.*?)\n(.*?)```", manual, re.DOTALL)
    assert project.cli(*arguments.split()).stdout == printed


def test_a_mock_is_treated_as_a_real_output_would_be(project):
    assert_all_pass(
        project,
        """
        inputs: {step: string}
        steps:
          - {id: plain, type: script, when: inputs.step == 'plain', run: [nothing], ok_codes: [0, 3]}
          - {id: each, type: script, when: inputs.step == 'each', for_each: [1], run: [nothing]}
          - id: table
            type: script
            when: inputs.step == 'table'
            run: [nothing]
            parse: csv
            output_schema: {type: array, items: {required: [n]}}
            verify: {check: size(steps.table.data) < 2}
          - {id: get, type: http, when: inputs.step == 'get', url: "https://example.invalid/"}
          - {id: post, type: http, when: inputs.step == 'post', url: "https://example.invalid/", json: 1, retry: 2}
          - {id: keys, type: script, when: inputs.step == 'keys', run: [nothing, "${{ steps.plain.text }}"]}
          - {id: clock, type: value, value: "${{ now() }}"}
        """,
        r"""
        - name: a script's text is trimmed, and its fields have defaults
          inputs: {step: plain}
          mocks: {plain: "a\nb\n\n"}
          expect:
            check: [steps.plain.text == 'a\nb', steps.plain.exit_code == 0, steps.plain.stderr == '']
        - name: a number keeps its spelling
          inputs: {step: plain}
          mocks: {plain: {text: 1.10, exit_code: 3}}
          expect: {check: steps.plain.text == '1.10'}
        - name: a bad exit code fails the step, whose output stays readable
          inputs: {step: plain}
          mocks: {plain: {text: half, exit_code: 1, stderr: broke}}
          expect: {error: {code: exit_code, message: "exit code 1: broke"}, check: steps.plain.text == 'half'}
        - name: an error has no exit code of its own
          inputs: {step: plain}
          mocks: {plain: {error: boom}}
          expect: {error: {code: mock_error, message: boom}, check: steps.plain.exit_code == null}
        - name: a script's data is only printed
          inputs: {step: each}
          mocks: {each: {data: [1]}}
          expect: {check: "steps.each.data == ['[1]']"}
        - name: text is parsed
          inputs: {step: table}
          mocks: {table: "n,m\n1,2\n"}
          expect: {check: "steps.table.data == [{'n': '1', 'm': '2'}]"}
        - name: data is not parsed again, but must fit
          inputs: {step: table}
          mocks: {table: {data: [{m: 1}]}}
          expect: {error: schema_mismatch}
        - name: verify reads it
          inputs: {step: table}
          mocks: {table: {data: [{n: 1}, {n: 2}]}}
          expect: {error: verify_failed}
        - name: a response has a status and headers
          inputs: {step: get}
          mocks: {get: {headers: {ETag: 7}}}
          expect: {check: [steps.get.status_code == 200, steps.get.headers.etag == '7']}
        - name: a timeout of what is not idempotent is not retried
          inputs: {step: post}
          mocks: {post: {error: {code: timeout}}}
          expect: {error: timeout, check: size(calls.post) == 1}
        - name: the keys are validated
          inputs: {step: keys}
          mocks: {keys: }
          expect: {error: {step: keys, code: bad_value}}
        - name: a value can be pinned
          inputs: {step: none}
          mocks: {clock: {data: noon}}
          expect: {result: noon}
        """,
    )


def test_steps_are_named_by_id_or_path_and_blocks_are_mocked_whole(project):
    project.workflow(
        "child",
        """
        inputs: {n: {type: integer, maximum: 5}}
        steps: [{id: build, type: script, run: [nothing, "${{ inputs.n }}"]}]
        """,
    )
    assert_all_pass(
        project,
        """
        inputs: {n: {type: integer, default: 1}}
        steps:
          - id: deploy
            type: group
            for_each: [a, b]
            steps: [{id: build, type: script, run: [nothing, "${{ item }}"]}]
          - {id: first, type: workflow, workflow: child, inputs: {n: "${{ inputs.n }}"}}
          - {id: second, type: workflow, workflow: child, inputs: {n: 2}}
        result: ${{ steps.deploy.data + [steps.first.text, steps.second.text] }}
        """,
        """
        - name: an index wins, and each call of a child has its own mocks
          mocks: {build: any, "deploy[1]/build": one, first/build: f, second/build: s}
          expect:
            result: [any, one, f, s]
            check:
              - calls.build.map(c, c.run[1]) == ['a', 'b']
              - calls['second/build'][0].run == ['nothing', 2]
              - steps['deploy[1]/build'].text == 'one'
        - name: a list gives one for each call
          mocks: {deploy/build: [x, y], first: f, second: s}
          expect:
            result: [x, y, f, s]
            check: "calls.first == [{'inputs': {'n': 1}}] && calls['first/build'] == []"
        - name: one item of a block is mocked whole
          mocks: {"deploy[0]": {data: 7}, build: y, first: f, second: s}
          expect: {result: [7, y, f, s]}
        - name: a mocked child's inputs must fit
          inputs: {n: 6}
          mocks: {deploy: , first: }
          expect: {error: {step: first, code: bad_arguments}}
        """,
    )


def test_waits_take_answers_and_time_jumps_ahead(project):
    assert_all_pass(
        project,
        """
        inputs: {naps: {type: integer, default: 1}}
        steps:
          - id: rest
            type: loop
            timeout: 25h
            until: index + 1 == inputs.naps
            steps: [{id: nap, type: sleep, duration: 10h}]
          - {id: paced, type: value, for_each: [1, 2, 3], rate: 1/d, value: 0}
          - {id: version, type: ask, message: Which?, timeout: 7d, default: latest}
          - {id: event, type: signal, name: built, for_each: [1, 2], schema: array}
        result: ["${{ steps.version.data }}", "${{ steps.event.data }}"]
        """,
        """
        - name: a list answers one wait each
          inputs: {naps: 2}
          answers: {version: 1.10, event: [[a], [b]]}
          expect: {result: ["1.10", [[a], [b]]], check: "calls.version[0].message == 'Which?'"}
        - name: a wait with a timeout takes its default, and a signal goes by its name
          answers: {built: [[], [c]]}
          expect: {result: [latest, [[], [c]]]}
        - name: a wait with no answer left stays open
          answers: {event: [[a]]}
          expect: {status: waiting, check: "waiting.map(w, [w.id, w.kind]) == [['built', 'signal']]"}
        - name: sleeps add up against a timeout
          inputs: {naps: 3}
          expect: {error: {step: rest, code: timeout}}
        """,
    )


def test_real_steps_run_with_real_secrets_and_mocked_ones_need_none(project):
    project.env["REAL_ONE"] = "s3cr3t"
    assert_all_pass(
        project,
        """
        steps:
          - {id: mocked, type: http, url: "https://example.invalid/?k=${{ secrets.UNSET }}", paginate: {items: page.rows}}
          - id: both
            type: group
            steps:
              - {id: touch, type: script, env: {S: "${{ secrets.REAL_ONE }}"}, run: 'echo "$S" | tee touched'}
              - {id: never, type: script, run: touch never}
        result: ${{ steps.touch.text }}
        """,
        """
        - name: a mock wins inside a real block, and secrets are masked
          real: [both]
          mocks: {mocked: , never: }
          expect:
            result: "***"
            check:
              - calls.touch[0].env.S == '***'
              - "calls.mocked == [{'url': 'https://example.invalid/?k=***', 'paginate': {'items': 'page.rows'}}]"
        """,
    )
    assert project.read("touched") == "s3cr3t\n"
    assert not (project.dir / "never").exists()


def test_a_real_tools_questions_take_answers(project):
    configure(project, box=stdio_entry("sessions"))
    assert_all_pass(
        project,
        call("box.paint", things=["door", "roof"]),
        """
        - name: each question has its answer
          real: call
          answers: {call: [{colour: red}, {colour: grey}]}
          expect: {check: "result.colours == {'door': 'red', 'roof': 'grey'} && size(calls.call) == 1"}
        - name: one with no answer stays open
          real: call
          answers: {call: [{colour: red}]}
          expect: {status: waiting, check: "waiting[0].message == 'What colour is the roof?'"}
        """,
    )


def test_a_mocked_tool_starts_no_server(project):
    configure(project, box={"command": "touch", "args": ["started"]})
    cases = """
        - name: for each item
          mocks: {call: {text: "2", data: {n: 2}}}
          expect: {result: [{n: 2}]}
        """
    assert_all_pass(project, call("box.paint", {"for_each": [1]}), cases)
    assert not (project.dir / "started").exists()


def test_a_step_with_no_mock_fails_the_case_whatever_handles_its_errors(project):
    write(
        project,
        "steps: [{id: risky, type: script, run: touch ran, retry: 3, on_error: continue}]",
        """
        - {name: none}
        - {name: too few, mocks: {risky: [{error: once}]}}
        """,
    )
    done = project.cli("test", "--json")
    assert done.returncode == 1
    assert problems(json.loads(done.stdout)) == {
        "none": ["the script step `risky` was reached: give it a mock, or list it under `real`"],
        "too few": ["`risky` was called, and the list under `risky` has no mock left for call 2"],
    }
    assert not (project.dir / "ran").exists()


def test_a_failed_case_shows_expected_against_actual_and_the_runs_error(project):
    write(
        project,
        """
        steps:
          - {id: count, type: script, run: [nothing]}
        result: {n: "${{ steps.count.data }}", extra: 0}
        """,
        """
        - name: wrong result
          mocks: {count: "1"}
          expect:
            result:
              n: true
            check:
              - result.n == 1
              - steps.count.text == '2'
        - name: fails
          mocks: {count: {exit_code: 4}}
        - name: wrong error
          mocks: {count: {error: late}}
          expect: {error: timeout}
        - {name: fine, mocks: {count: 1}}
        """,
    )
    done = project.cli("test")
    assert done.returncode == 1
    assert done.stdout == dedent("""\
        FAIL  job: wrong result
              workflows/job.test.yaml:5: result.n: expected true, got 1
              workflows/job.test.yaml:4: result.extra: expected nothing, got 0
              workflows/job.test.yaml:8: `steps.count.text == '2'` does not hold
                steps.count.text is "1"
        FAIL  job: fails
              workflows/job.test.yaml:9: status: expected "succeeded", got "failed"
              workflows/job.yaml:2: error: step count: exit code 4 [exit_code]
        FAIL  job: wrong error
              workflows/job.test.yaml:13: error.code: expected "timeout", got "mock_error"
              workflows/job.yaml:2: error: step count: late [mock_error]
        ok    job: fine
        1 passed, 3 failed
        """)
    reply = project.cli_json("test")
    assert (reply["passed"], reply["failed"]) == (1, 3)
    assert {"path": "result.n", "expected": True, "actual": 1}.items() <= reply["cases"][0]["failures"][0].items()


def test_mistakes_in_test_files_are_issues_with_lines_and_stop_no_other_file(project):
    workflow = """
        steps:
          - {id: build, type: script, run: [nothing]}
          - {id: ok, type: approval, message: Go?}
          - {id: child, type: workflow, workflow: inner}
        """
    project.workflow("inner", "steps: [{id: deep, type: script, run: [nothing]}]")
    write(
        project,
        workflow,
        """
        - name: a
          inputs: {nope: 1}
          mocks:
            biuld: {}
            build: [{exitcode: 1}]
            child/deep: {exit_code: one}
            ok: {}
            deep: {}
            build[1]: {}
          answers: {child: 1}
          real: [build]
          expect:
            error: {step: gone}
            result: 1
            check:
              - 1 +
              - step.build
              - calls.gone == []
              - calls.child == []
        - name: a
        - {name: b, expects: {}}
        """,
    )
    write(
        project,
        workflow,
        """
        - {name: bad, mocks: {build: }, answers: {ok: {approve: true}}}
        - {name: good, mocks: {build: }, expect: {status: waiting}}
        """,
        "late",
    )
    write(project, "steps: [{id: a, type: value}]", "- name: a", "broken")
    write(project, workflow, "name: no list", "map")
    project.workflow("orphan.test", "- name: a")
    done = project.cli("test", "--json")
    reply = json.loads(done.stdout)
    assert done.returncode == 2
    assert problems(reply) == {"good": []}
    found = [(each["file"].removeprefix("workflows/"), each["line"], each["code"]) for each in reply["issues"]]
    codes = {2: "bad_arguments", 4: "unknown_step", 5: "unknown_key", 6: "bad_mock", 7: "bad_mock", 8: "unknown_step"}
    codes |= {9: "unknown_step", 10: "bad_answer", 11: "conflicting_keys", 13: "unknown_step", 14: "conflicting_keys"}
    codes |= {16: "bad_expression", 17: "unknown_name", 18: "unknown_step", 19: "out_of_scope", 20: "repeated_name"}
    codes |= {21: "unknown_key"}
    assert found == [
        ("broken.yaml", 1, "missing_key"),
        *(("job.test.yaml", *each) for each in codes.items()),
        ("late.test.yaml", 1, "bad_answer"),
        ("map.test.yaml", 1, "bad_value"),
        ("orphan.test.yaml", 1, "unknown_workflow"),
    ]
    messages = "\n".join(each["message"] for each in reply["issues"])
    for hint in ("Did you mean `build`?", "Did you mean `exit_code`?", "write `child/deep`"):
        assert hint in messages
    checked = project.cli_json("check", "workflows/late.test.yaml", "workflows/map.test.yaml")
    assert [each["file"] for each in checked["issues"]] == ["workflows/map.test.yaml"]


def test_tests_are_picked_by_name_or_file(project):
    for name in ("one", "two", "three"):
        write(project, "steps: [{id: a, type: value, value: 1}]", "- name: runs", name)
    project.write("elsewhere/four.json", '{"steps": [{"id": "a", "type": "value", "value": 4}]}')
    project.write("elsewhere/four.test.yml", "- {name: runs, expect: {result: 4}}")
    project.workflow("untested", "steps: [{id: a, type: value, value: 1}]")
    reply = project.cli_json("test", "two", "workflows/one.test.yaml", "workflows/one.yaml", "elsewhere")
    assert [(case["workflow"], case["status"]) for case in reply["cases"]] == [
        (name, "passed") for name in ("two", "one", "four")
    ]
    assert project.cli_json("test", "untested")["error"]["code"] == "no_tests"
    missing = project.cli("test", "twoo")
    assert missing.returncode == 2
    assert "Did you mean `two`?" in missing.stderr


def test_mocked_data_may_be_text_under_an_output_schema(project):
    assert_all_pass(
        project,
        "steps: [{id: kind, type: model, prompt: Classify., output_schema: string}]",
        """
        - name: a word
          mocks: {kind: {data: fix}}
          expect: {result: fix}
        - name: digits
          mocks: {kind: {data: "12"}}
          expect: {result: "12"}
        """,
    )


def test_a_review_takes_its_answer_under_its_step(project):
    assert_all_pass(
        project,
        "steps: [{id: draft, type: model, prompt: Write., verify: {check: 'size(steps.draft.text) < 3'}}]",
        """
        - name: accepted
          mocks: {draft: too long}
          answers: {draft: {action: accept, output: mended}}
          expect: {result: mended}
        - name: sent back
          mocks: {draft: [too long, too long, too long, ok]}
          answers: {draft: {action: retry}}
          expect: {result: ok}
        - name: given up
          mocks: {draft: too long}
          answers: {draft: {action: fail}}
          expect: {status: failed}
        """,
    )
