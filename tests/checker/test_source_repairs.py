"""`${{ }}` in a script's source: the repaired script must print the value, character for character."""

import json
import shutil

import pytest

from support.checking import check, repaired

VALUE = "a  b; $(touch x) 'q' \"d\" * \\n"


def script(source, **keys):
    step = {"id": "a", "type": "script", "run": source.replace("@", "${{ inputs.path }}"), **keys}
    return json.dumps({"inputs": {"path": "string"}, "steps": [step]})


@pytest.mark.parametrize(
    ("shell", "source", "printed"),
    [
        ("bash", "printf %s @", "@"),
        ("bash", "printf %s a@b", "a@b"),
        ("bash", 'printf %s "it\'s @s and @@"', "it's @s and @@"),
        ("bash", "printf %s '@' 'say \"@\" $x'", '@say "@" $x'),
        ("bash", 'printf %s "$(printf %s @ "@")" # it\'s @', "@@"),
        ("bash", '# don\'t\nx=@\nprintf %s "$x" \\\n  @', "@@"),
        ("bash", 'cat <<EOF\nit\'s "@"x @x\nEOF\nprintf %s @', 'it\'s "@"x @x\n@'),
        ("bash", "INPUT_PATH=mine; printf %s $INPUT_PATH @", "mine@"),
        ("sh", '[ -n @ ] && printf %s "@"', "@"),
        ("python", "print('@')", "@"),
        ("python", "import os\nx = @\nprint(\"<@>\".strip('<'), x, f'{1}@')", "@> @ 1@"),
        ("node", "const x = @; console.log('@', x, \"<@>\", `${1}@`)", "@ @ <@> 1@"),
    ],
)
def test_the_repair_moves_each_value_to_env_and_quotes_it_for_its_place(project, shell, source, printed):
    if not shutil.which(shell) and shell == "node":
        pytest.skip("needs Node.js")
    text = script(source, shell=shell)
    [issue] = check(text)
    assert issue.code == "expression_in_source"
    assert project.result(repaired(text, issue.repair), path=VALUE) == printed.replace("@", VALUE)


def test_the_repair_keeps_the_variables_that_are_there():
    text = script("echo @ ${{ secrets.API_TOKEN }} ${{ 1 + 1 }}", env={"MINE": "${{ inputs.path }}", "VALUE": "x"})
    [issue] = check(text)
    [step] = json.loads(repaired(text, issue.repair))["steps"]
    assert step["run"] == 'echo "$MINE" "$API_TOKEN" "$VALUE_2"'
    assert list(step["env"].values()) == ["${{ inputs.path }}", "x", "${{ secrets.API_TOKEN }}", "${{ 1 + 1 }}"]


@pytest.mark.parametrize(
    ("shell", "source"),
    [
        ("bash", "@"),
        ("bash", "echo $((@ + 1))"),
        ("bash", "echo `echo @`"),
        ("bash", "echo ${x:-@}"),
        ("bash", "cat <<'EOF'\n@\nEOF"),
        ("bash", "eval echo @"),
        ("bash", "python3 -c 'print(@)'"),
        ("bash", "echo '@"),
        ("python", "print(b'@')"),
        ("python", "print('a' '@')"),
        ("python", "x_@ = 1"),
        ("node", "/a@/.test('a')"),
        ("pwsh", "echo @"),
    ],
)
def test_there_is_no_repair_where_the_value_would_stay_code_or_change_its_meaning(shell, source):
    [issue] = check(script(source, shell=shell))
    assert (issue.code, issue.repair) == ("expression_in_source", None)
