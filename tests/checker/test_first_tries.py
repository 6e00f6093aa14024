"""What authors write before they have read the manual."""

import json

import jsonpatch
import pytest

from support.checking import assert_repairs_hold, check, parsed, repaired
from support.web import Reply, Web, workflow

START = """\
inputs: {name: string, tags: {type: array, items: string}, max-age: integer}
steps:
  - {id: sh, type: script, run: date}
  - {id: web, type: http, url: "https://example.com"}
  - {id: v, type: value, value: {n: 1}}
"""


def only_issue(text):
    [issue] = check(text, tools={"git": None})
    return issue


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("type: stop, if: 'true'", "type: stop, when: 'true'"),
        ("type: stop, depends_on: [sh]", "type: stop, needs: [sh]"),
        ("type: stop, dependsOn: sh", "type: stop, needs: sh"),
        ("type: stop, continue_on_error: true", "type: stop, on_error: continue"),
        ("type: stop, timeout-minutes: 5", "type: stop, timeout: 5m"),
        ("type: stop, timout: 5", "type: stop, timeout: 5"),
        ("type: stop, retries: 2", "type: stop, retry: 3"),
        ("type: stop, retry: {max_attempts: 2}", "type: stop, retry: {attempts: 2}"),
        ("type: stop, name: The end", "type: stop, title: The end"),
        ("type: stop, on_error: ignore", "type: stop, on_error: continue"),
        ("type: stop, needs: [Web, sh]", "type: stop, needs: [web, sh]"),
        ("type: value, foreach: [1], value: '${{ item }}'", "type: value, for_each: [1], value: '${{ item }}'"),
        ("type: script, command: date", "type: script, run: date"),
        ("type: script, run: date, format: json", "type: script, run: date, parse: json"),
        ("type: script, run: date, schema: object", "type: script, run: date, output_schema: object"),
        ("type: script, run: date, output_schema: dict", "type: script, run: date, output_schema: object"),
        ("type: shell, run: date", "type: script, run: date"),
        ("type: python, run: pass", "type: script, run: pass, shell: python"),
        ("type: io.kestra.plugin.core.http.Request, url: 'http://a'", "type: http, url: 'http://a'"),
        ("run: date", "type: script, run: date"),
        ("tpye: stop", "type: stop"),
        ("type: read_file, with: {path: a}", "type: read_file, path: a"),
        ("type: tool, tool: git.log, with: {n: 1}", "type: tool, tool: git.log, args: {n: 1}"),
        ("type: tool, server: git, tool: log", "type: tool, tool: git.log"),
        ("type: tool, tool: mcp__git__log", "type: tool, tool: git.log"),
        ("type: stop, when: \"${{ inputs.name }} == 'a'\"", "type: stop, when: inputs.name == 'a'"),
        ("type: stop, when: '{{ steps.v.data.n > 1 }}'", "type: stop, when: steps.v.data.n > 1"),
        ("type: value, value: 'Hi {{ steps.sh.text }}'", "type: value, value: 'Hi ${{ steps.sh.text }}'"),
    ],
)
def test_another_tools_word_is_one_issue_whose_repair_gives_ours(theirs, ours):
    text, right = (f"{START}  - {{id: x, {keys}}}" for keys in (theirs, ours))
    issue = only_issue(text)
    assert issue.line == 6
    assert jsonpatch.apply_patch(parsed(text), issue.repair) == parsed(right)


@pytest.mark.parametrize(
    ("theirs", "caret", "ours"),
    [
        ("steps.sh.output", "output", "steps.sh.text"),
        ("steps.sh.output.n", "output", "steps.sh.data.n"),
        ("steps.v.output", "output", "steps.v.data"),
        ("steps.sh.stdout + steps.sh.stdout", "stdout", "steps.sh.text + steps.sh.text"),
        ("steps.web.json.n", "json", "steps.web.data.n"),
        ("steps.sh.returncode", "returncode", "steps.sh.exit_code"),
        ("steps.v.n", "n }}", "steps.v.data.n"),
        ("!steps.sh.skipped", "steps", "!(steps.sh.status == 'skipped')"),
        ("steps.web.status == 200", "status", "steps.web.status_code == 200"),
        ("steps.web.status >= 400", "status", "steps.web.status_code >= 400"),
        ("steps.sh.status == 'success'", "'success'", "steps.sh.status == 'succeeded'"),
        ("1 + len(inputs.tags)", "len", "1 + size(inputs.tags)"),
        ("inputs.tags.length", "length", "inputs.tags.size()"),
        ("true and false", "and", "true && false"),
        ("inputs.name || 'text'", "inputs", "default(inputs.name, 'text')"),
        ("params.name", "params", "inputs.name"),
        ("'name' + name", "name }}", "'name' + inputs.name"),
        ("sh.text", "sh", "steps.sh.text"),
        ("inputs.nmae", "nmae", "inputs.name"),
        ("inputs.max-age", ".max", "inputs['max-age']"),
    ],
)
def test_another_languages_expression_is_repaired_with_the_caret_on_the_word(theirs, caret, ours):
    line = "result: ${{ %s }}"
    issue = only_issue(START + line % theirs)
    assert issue.repair == [{"op": "replace", "path": "/result", "value": f"${{{{ {ours} }}}}"}]
    assert issue.line == 6
    assert (line % theirs)[issue.column - 1 :].startswith(caret)


@pytest.mark.parametrize(
    ("expression", "said"),
    [
        ("env.TOKEN", "`secrets.NAME`"),
        ("steps.web.body", "Write `data` for the parsed output, or `text`"),
        ("steps.web.exit_code", "There are: data, text, lines, path, status, error, status_code, headers"),
        ("steps.v.status == 200", "one of succeeded, failed, skipped"),
        ("inputs.name == done", "Text needs quotes"),
        ("item.id", "`for_each`"),
        ("always()", "`finally`"),
        ("steps.step2.data", "There are: sh, web, v"),
    ],
)
def test_where_the_fix_is_not_certain_there_is_advice_and_no_repair(expression, said):
    issue = only_issue(f"{START}result: ${{{{ {expression} }}}}")
    assert said in issue.message
    assert issue.repair is None


@pytest.mark.parametrize(
    ("written", "quoted"),
    [
        ("value: ${{ true ? 1 : 2 }}", 'value: "${{ true ? 1 : 2 }}"'),
        ("value: ${{ true ? 1 : 2 }} # why", 'value: "${{ true ? 1 : 2 }}" # why'),
        ('value: ${{ {"k": inputs.name} }}', "value: '${{ {\"k\": inputs.name} }}'"),
        ("value: [${{ inputs.name }}, -${{ 1 }}, b]", 'value: ["${{ inputs.name }}", "-${{ 1 }}", b]'),
        ("value: {k: ${{ inputs.name }}}", 'value: {k: "${{ inputs.name }}"}'),
        ("value: Note: ${{ inputs.name }}", 'value: "Note: ${{ inputs.name }}"'),
        ('value: "${{ inputs.name == "a" }}"', "value: '${{ inputs.name == \"a\" }}'"),
        ("value:\n      - ${{ true ? 1 : 2 }}", '- "${{ true ? 1 : 2 }}"'),
        ("value: {a: 1,\n      k: ${{ inputs.name }}}", 'k: "${{ inputs.name }}"}'),
        ("value: 1\n    when: !has(inputs.name)", 'when: "!has(inputs.name)"'),
        ("value: 1\n    when: !true && true", 'when: "!true && true"'),
        ("value: 1\n    when: 'a' in inputs.tags", "when: \"'a' in inputs.tags\""),
    ],
)
def test_a_value_that_yaml_misreads_is_shown_quoted_and_hides_no_other_issue(written, quoted):
    line = 8 + written.count("\n")
    first, other = check(f"{START}  - id: x\n    type: value\n    {written}\n    timout: 1")
    assert (first.code, first.line, first.repair) == ("bad_yaml", line, None)
    assert first.message.endswith(f"Write: {quoted}")
    assert (other.code, other.line) == ("unknown_key", line + 1)


def test_yaml_that_quotes_would_not_mend_is_reported_as_it_is():
    issue = only_issue("steps:\n  - id: a\n      type: stop\n")
    assert (issue.line, issue.message.partition(":")[0]) == (3, "not valid YAML")


def test_plain_braces_stay_text(project):
    text = "docker ps --format '{{.Names}}' {{ range .items }}{{ json . }} {{ user.name }} $${{ steps.a.data }}"
    reply = project.run(json.dumps({"steps": [{"id": "a", "type": "value", "value": text}]}))
    assert (reply["result"], reply.get("warnings")) == (text.replace("$$", "$"), None)


@pytest.mark.parametrize("text", ["{{ $json.name }}", "{{ name }}", "${inputs.name}", "{{ steps.gone.data }}"])
def test_braces_that_only_look_like_an_expression_get_a_warning(text):
    issue = only_issue(f"{START}result: '{text}'")
    assert (issue.code, issue.warning) == ("plain_braces", True)


def test_an_id_with_a_hyphen_is_renamed_wherever_it_is_used():
    text = (
        "steps: [{id: %s, type: stop, when: 'true'}, {id: b, type: value, needs: [%s], value: '${{ steps.%s.text }}'}]"
    )
    issue = only_issue(text % (("my-gate",) * 3))
    assert json.loads(repaired(text % (("my-gate",) * 3), issue.repair)) == parsed(text % (("my_gate",) * 3))


def test_steps_inside_one_of_an_unknown_type_are_not_reported_missing():
    issue = only_issue("steps: [{id: a, type: parallel, steps: [{id: b}]}]\nresult: ${{ [steps.a.x, steps.b.data] }}")
    assert "`needs: []`" in issue.message


DRAFT = """\
name: greet
params:
  who: str
steps:
  - id: check
    type: if
    condition: len(params.who) > 0
    then:
      - id: say
        type: shell
        command: echo "Hello, {{ inputs.who }}"
    else:
      - {id: quit, type: stop}
outputs: ${{ steps.say.stdout }}
"""


def test_one_reply_holds_every_issue_even_those_that_other_issues_hide(project):
    issues = project.issues(DRAFT)
    assert [(each["line"], each["path"], each["code"]) for each in issues] == [
        (1, "name", "unknown_key"),
        (2, "params", "unknown_key"),
        (3, "params.who", "bad_schema"),
        (6, "steps.0.type", "unknown_type"),
        (7, "steps.0.condition", "unknown_key"),
        (7, "steps.0.condition", "unknown_function"),
        (7, "steps.0.condition", "unknown_name"),
        (8, "steps.0.then", "unknown_key"),
        (10, "steps.0.then.0.type", "unknown_type"),
        (11, "steps.0.then.0.command", "unknown_key"),
        (11, "steps.0.then.0.command", "expression_in_source"),
        (11, "steps.0.then.0.command", "plain_braces"),
        (12, "steps.0.else", "unknown_key"),
        (14, "outputs", "unknown_key"),
        (14, "outputs", "unknown_field"),
    ]
    assert all(each["repair"] and each["column"] for each in issues)
    assert_repairs_hold(DRAFT, check(DRAFT))


def test_following_the_repairs_leads_to_a_workflow_that_runs(project):
    text = DRAFT
    while issues := check(text):
        text = repaired(text, issues[0].repair)
    assert project.result(text, who="$(id)") == "Hello, $(id)"


def test_a_pipe_cut_off_by_head_is_explained_at_run_time(project):
    message = project.error("steps: [{id: a, type: script, run: 'yes | head -1'}]")["message"]
    assert "exit code 141" in message
    assert "`… | head`" in message


def test_a_failed_request_shows_the_url_as_sent(project):
    with Web() as site:
        site.on("/a%20b%2Fc", Reply(status=404))
        text = workflow(url=site.url + "/${{ 'a b/c' }}", query={"q": 1})
        assert f"{site.url}/a%20b%2Fc?q=1 gave 404" in project.error(text)["message"]


@pytest.mark.parametrize("program", ["bash, -c", "/bin/sh, -ec", "bash, -eo, pipefail, -c", "python3, -c", "node, -e"])
def test_a_value_in_source_that_a_list_hands_to_a_shell_is_warned_of(program):
    step = START + "  - {id: it, type: script, run: [%s]}"
    assert only_issue(step % (program + ', "echo ${{ inputs.name }}"')).code == "expression_in_source"
    assert check(step % (program + ', "echo $1", "a ${{ inputs.name }}"')) == []


def test_inputs_written_as_one_schema_are_taken_apart():
    steps = "\nsteps: [{id: a, type: value, value: '${{ inputs.%s }}'}]"
    text = "inputs: {type: object, properties: {n: {type: string}, m: integer}, required: [n]}" + steps % "n"
    mended = repaired(text, only_issue(text).repair)
    assert json.loads(mended)["inputs"] == {"n": {"type": "string"}, "m": {"type": "integer", "required": False}}
    assert check(mended) == []
    assert check("inputs: {type: object, properties: {type: array}}" + steps % "type") == []
