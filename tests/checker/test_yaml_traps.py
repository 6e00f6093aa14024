"""Texts that YAML reads in another way than a person does."""

import pytest

from support.checking import check

STEPS = "steps: [{id: a, type: value, value: 1}]\n"


@pytest.mark.parametrize("text", ["Fix #${{ run.id }}", "Fix #12 in ${{ run.id }}", "${{ run.id }} #${{ run.id }}"])
def test_an_expression_that_a_comment_would_swallow_is_shown_with_quotes(text):
    [issue] = check(f"{STEPS}result: {text}\n")
    assert (issue.code, issue.line) == ("bad_yaml", 2)
    assert issue.message.endswith(f'result: "{text}"')


@pytest.mark.parametrize(
    "value", ["a # was ${{ run.id }}", "'a' #${{ run.id }}", "|\n  Fix #${{ run.id }}", "a\n#${{ run.id }}"]
)
def test_a_real_comment_and_a_quoted_number_sign_are_left_alone(value):
    assert check(f"{STEPS}result: {value}\n") == []


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        (f"description:\xa0A job.\ninputs:\n  a: string\n{STEPS}", 1, "no-break space"),
        (f"```yaml\n{STEPS}```\n", 1, "code fence"),
        ('// exported\n{\n"steps": []}', 1, "JSON has no comments"),
        ('{\n  // none yet\n  "steps": []}', 2, "JSON has no comments"),
        (f"description:\n{STEPS}", 1, "`description` is empty"),
    ],
)
def test_a_cause_that_is_hard_to_see_is_named(text, line, said):
    [issue] = check(text)
    assert issue.line == line
    assert said in issue.message
