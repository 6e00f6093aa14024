"""No reply, error or journal shows a secret, while steps still get it exactly."""

import base64
import json
import random
from urllib.parse import quote, quote_plus

import pytest

SECRET = 's3cr3t/"välue" +&=?0123456789abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJ'
SHOWN = """
    steps:
      - {id: a, type: script, shell: python, env: {S: "${{ secrets.DB }}"}, run: "import os, sys, json, base64, urllib.parse as u; s = os.environ['S']; %s"}
"""


def stored_in_the_open(project):
    """The journal and the live log: all but the private exact files."""
    files = [path for path in (project.home / "state").rglob("*") if path.is_file()]
    return b"".join(path.read_bytes() for path in files if path.parent.name != "outputs" and path.name != "secrets")


@pytest.mark.parametrize(
    ("printed", "leak"),
    [
        ("s", SECRET),
        ("u.quote(s)", quote(SECRET)),
        ("u.quote_plus(u.quote_plus(s))", quote_plus(quote_plus(SECRET))),
        ("json.dumps(json.dumps(s))", json.dumps(json.dumps(SECRET))),
        ("base64.b64encode(s.encode()).decode()", base64.b64encode(SECRET.encode()).decode()),
        (
            "base64.urlsafe_b64encode(b'u' + s.encode()).decode()",
            base64.urlsafe_b64encode(b"u" + SECRET.encode()).decode(),
        ),
        ("base64.encodebytes(b'user:' + s.encode()).decode()", base64.b64encode(b"user:" + SECRET.encode()).decode()),
    ],
)
def test_a_printed_secret_is_masked_however_it_is_encoded(project, printed, leak):
    project.env["DB"] = SECRET
    shown = project.run(SHOWN % f"print({printed})")
    failed = project.run(SHOWN % f"sys.exit({printed})")
    assert "***" in shown["result"]
    assert "***" in failed["error"]["message"]
    read = project.call("workflow_read", run=failed["run"], expr="steps.a")
    assert leak[-30:-10] not in json.dumps([shown, failed, read])
    assert leak[-30:-10].encode() not in stored_in_the_open(project)


def test_later_steps_and_files_get_the_exact_value_and_the_result_does_not(project):
    project.write(project.home / "secrets.env", b'\xef\xbb\xbfexport PIN="pa$$word-${HOME}"\r\n')
    project.workflow("child", "inputs: {t: string}\nsteps: [{id: a, type: value, value: '${{ inputs.t }}'}]")
    result = project.result(
        """
        steps:
          - {id: a, type: script, run: 'echo "<$S>"', env: {S: "${{ secrets.PIN }}"}}
          - {id: child, type: workflow, workflow: child, inputs: {t: "${{ steps.a.text }}"}}
          - {id: save, type: write_file, path: out, content: "${{ steps.child.data }}"}
        result: ${{ [steps.child.data, steps.a.text.upperAscii()] }}
        """
    )
    assert project.read("out") == "<pa$$word-${HOME}>"
    assert result == ["<***>", "<***>"]
    assert b"pa$$word" not in stored_in_the_open(project)


def test_variables_with_telling_names_are_masked_without_being_used(project):
    project.env |= {"GH_TOKEN": "ghp_abcdefgh", "SORT_KEY": "name"}
    assert project.result("steps: [{id: a, type: script, run: 'echo $GH_TOKEN $SORT_KEY'}]") == "*** name"


def test_a_secret_split_between_chunks_of_a_large_output_is_masked(project):
    project.env["API_KEY"] = "abcdefgh12345678"
    reply = project.run(
        """
        steps:
          - id: a
            type: script
            shell: python
            run: import os; print(("." * 997 + os.environ["API_KEY"]) * 3000)
        """
    )
    expr = '[size(steps.a.text.split("***")), steps.a.text.contains("abcd"), size(steps.a.text)]'
    assert project.call("workflow_read", run=reply["run"], expr=expr)["value"] == [3001, False, 3_000_000]


def test_a_secret_that_is_a_number_in_json_is_masked_and_the_rest_stays_readable(project):
    project.env["PIN_SECRET"] = "12345678"
    step = """{id: a, type: script, parse: json, run: 'echo "{\\"pin\\": $PIN_SECRET, \\"n\\": 1}"'}"""
    assert project.result(f"steps: [{step}]") == {"pin": "***", "n": 1}


def test_a_process_that_never_had_the_secret_masks_it_too(project):
    project.env["ONLY_HERE"] = "only-in-the-first"
    waiting = project.run(
        """
        steps:
          - {id: a, type: script, run: 'echo $S', env: {S: "${{ secrets.ONLY_HERE }}"}}
          - {id: q, type: ask, message: "Is it ${{ steps.a.text }}?"}
          - {id: b, type: script, run: [echo, "again ${{ steps.a.text }}"]}
        """
    )
    assert waiting["waiting"][0]["message"] == "Is it ***?"
    del project.env["ONLY_HERE"]
    project.restart()
    assert project.call("workflow_answer", run=waiting["run"], answer="yes")["result"] == "again ***"


def test_a_secret_given_as_an_input_is_masked_even_in_a_refusal(project):
    project.env["MY_TOKEN"] = "tok-0123456789"
    text = "inputs: {t: {type: string, maxLength: 15}}\nsteps: [{id: a, type: value, value: '${{ inputs.t }}'}]"
    assert project.result(text, t="tok-0123456789") == "***"
    assert "0123" not in project.run(text, t="long tok-0123456789")["error"]["message"]
    assert b"tok-0123456789" not in stored_in_the_open(project)


@pytest.mark.parametrize(
    "step",
    [
        "type: value, value: '${{ secrets.A }}'",
        "type: script, run: [echo, '${{ secrets.A }}']",
        "type: script, run: env, env: {A: '${{ secrets.A.reverse() }}'}",
        "type: script, run: env, env: {A: '${{ secrets }}'}",
        "type: script, run: env, when: secrets.A == 'x'",
    ],
)
def test_a_secret_stands_only_where_it_leaves(project, step):
    assert [each["code"] for each in project.issues(f"steps: [{{id: a, {step}}}]")] == ["misplaced_secret"]


def test_secrets_cannot_be_read_back_and_a_missing_one_says_where_to_put_it(project):
    reply = project.run("steps: [{id: a, type: script, run: env, env: {A: '${{ secrets.NOPE }}'}}]")
    assert reply["error"]["code"] == "missing_secret"
    assert "secrets.env" in reply["error"]["message"]
    assert project.call("workflow_read", run=reply["run"], expr="secrets.PATH")["error"]["code"] == "unknown_name"


def test_what_pure_steps_make_of_a_secret_is_shown_as_made_from_the_mask(project):
    project.env["A_TOKEN"] = "sup3r-s3cret-value"
    reply = project.run(
        """
        steps:
          - {id: a, type: script, run: echo Bearer $A_TOKEN}
          - {id: parts, type: value, for_each: "[steps.a.text.upperAscii()]", value: "${{ item.split('-') }}"}
          - {id: save, type: write_file, path: out, content: "${{ steps.parts.data[0][1] }}"}
          - {id: last, type: value, value: "${{ [steps.parts.data, truncate(steps.a.text, 16)] }}"}
        """
    )
    assert reply["result"] == [[["BEARER ***"]], "Bearer ***"]
    assert project.read("out") == "S3CRET"
    assert b"S3CRET" not in stored_in_the_open(project)


def test_a_secret_is_masked_as_a_shell_or_a_csv_quotes_it_and_in_another_encoding(project):
    project.env["A_TOKEN"] = secret = 'it\'s-a-"secret"-123'
    project.write("wide.txt", secret.encode("utf-16"))
    project.write("rows.csv", 'k\n"' + secret.replace('"', '""') + '"\n')
    assert "123" not in project.error("""steps: [{id: a, type: script, run: 'set -x; false "$A_TOKEN"'}]""")["message"]
    assert project.result("steps: [{id: a, type: read_file, path: rows.csv}]") == [{"k": "***"}]
    assert project.result("steps: [{id: a, type: read_file, path: wide.txt, encoding: utf-16}]") == "***"


@pytest.mark.parametrize(
    "change", ["split('')", "split('').reverse()", "reverse().split('')", "split('-')", "substring(37, 45)"]
)
@pytest.mark.parametrize("step", ["value: '${{ X }}'", "for_each: 'flatten([[X]], 2)', value: '${{ item }}'"])
def test_a_secret_in_pieces_is_not_shown_though_the_text_around_has_all_its_letters(project, change, step):
    project.env["A_TOKEN"] = "zqzq-xjxj-vkvk"
    project.write("file", "-abcdefghijklmnopqrstuvwxyz0123456789zqzq-xjxj-vkvk")
    step = step.replace("X", f"steps.a.text.{change}".replace("'", '"'))
    shown = "".join(project.result(f"steps: [{{id: a, type: read_file, path: file}}, {{id: b, type: value, {step}}}]"))
    assert "*" in shown
    assert not any(piece in shown for piece in ("zqz", "xjx", "vkv"))


def test_many_long_secrets_are_all_masked(project):
    keys = [base64.encodebytes(random.Random(n).randbytes(2400)).decode() for n in range(12)]
    project.env |= {f"K{n}_KEY": key for n, key in enumerate(keys)}
    printed = " ".join(f'"$K{n}_KEY"' for n in range(12))
    result = project.result(
        f"steps: [{{id: a, type: script, run: 'printf %s {printed}'}}]\nresult: ${{{{ steps.a.lines }}}}"
    )
    assert result == ["***"] * 12


def test_a_piece_of_a_secret_stays_masked_where_the_mask_breaks_the_syntax(project):
    project.env["A_TOKEN"] = "tok_hidden123456"
    project.write("file", "tok_hidden123456")
    result = project.result(
        """
        steps:
          - {id: a, type: read_file, path: file}
          - {id: b, type: value, parse: json, value: "${{ toJson([steps.a.text.split('_')[1]]) }}"}
        """
    )
    assert result == "***"


def test_a_secret_in_the_text_of_a_step_is_masked_though_its_data_has_none(project):
    project.env["A_TOKEN"] = "tok_hidden123456"
    project.write("a.yaml", "# was tok_hidden123456\nk: 1")
    steps = "steps: [{id: a, type: read_file, path: a.yaml}]"
    assert project.result(steps + "\nresult: ${{ [steps.a].map(s, truncate(s.lines[0], 18)) }}") == ["# was ***"]


@pytest.mark.parametrize(
    ("secret", "expression"),
    [
        ("0048151623", "int(steps.a.text)"),
        ("4815162342:abcdef", "int(steps.a.text.split(':')[0])"),
        ("48151623421234567891", "double(steps.a.text)"),
        ('{"user":"bob","pin":90817263}', "parseJson(steps.a.text).pin"),
    ],
)
def test_a_secret_that_is_made_a_number_is_masked(project, secret, expression):
    project.env["A_SECRET"] = secret
    project.write("file", secret)
    assert project.result("steps: [{id: a, type: read_file, path: file}]\nresult: ${{ " + expression + " }}") == "***"


def test_a_block_that_parses_its_output_shows_no_changed_secret(project):
    project.env["A_TOKEN"] = "tok_hidden123456"
    project.write("file", "key=tok_hidden123456")
    result = project.result(
        """
        steps:
          - {id: a, type: read_file, path: file}
          - id: block
            type: group
            parse: json
            steps: [{id: b, type: value, value: "${{ toJson([steps.a.text.upperAscii()]) }}"}]
        """
    )
    assert result == ["KEY=***"]
    assert b"HIDDEN" not in stored_in_the_open(project)
