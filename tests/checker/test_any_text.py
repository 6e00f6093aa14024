"""Whatever a file holds, the checker answers with a workflow or with issues."""

import json
from copy import deepcopy
from functools import reduce
from operator import getitem

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.checking import assert_repairs_hold, check, parsed
from support.mutations import locations
from support.project import REPOSITORY

SEEDED = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))

EVERY_KEY = parsed(
    """
    inputs: {a: string, b: {type: array, items: {type: object, properties: {c: {enum: [x, y]}}}}}
    env: {A: "${{ inputs.a }}"}
    output_schema: {type: object, required: [r]}
    steps:
      - {id: s, type: script, run: echo, env: {B: b}, parse: {format: csv}, retry: {until: "true", when: "true"}}
      - {id: q, type: ask, message: m, schema: {type: integer}, default: 1, timeout: 1, verify: {check: "true"}}
      - {id: ok, type: approval, message: m, on_error: [{id: h, type: stop, error: e}], recover: true}
      - {id: l, type: loop, until: "true", result: 1, steps: [{id: v, type: value, value: {k: [1]}}]}
      - {id: b, type: branch, cases: [{when: "true", steps: [{id: f, type: read_file, path: a.csv}]}]}
      - {id: g, type: group, for_each: inputs.b, as: row, steps: [{id: t, type: list_files, glob: "${{ row.c }}"}]}
      - {id: w, type: workflow, workflow: child, inputs: {n: 1}, needs: [s]}
      - {id: u, type: http, url: "https://example.com", auth: {bearer: x}, paginate: {next: page.next}}
      - {id: m, type: tool, tool: git.log, args: {n: 1}}
    result: {r: "${{ steps.l.data }}"}
    """
)
SURROUNDINGS = {
    "children": {"child": "inputs: {n: integer}\nsteps: [{id: a, type: value, value: 1}]"},
    "tools": {"git": None},
}

words = st.sampled_from(
    """id type steps if then else with name server run command value script group cases inputs needs 0 s l my-id
    ${{ }} {{ steps.s.output steps.l.data inputs.b[0].c item ! || == .map(x, x) ) ( [ ] { } ' " \\ # : - , * & | \n
    default( has( size( 1 null $ref properties required""".split(" ")  # noqa: SIM905
)
texts = st.lists(words | st.sampled_from([" ", ": ", "\n  ", "\n- "]) | st.text(max_size=2), max_size=8).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2) | words | texts | texts.map("${{{{ {} }}}}".format),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=3),
    max_leaves=5,
)


def assert_answered(text):
    issues = check(text, **SURROUNDINGS)
    assert all(issue.code and issue.message and issue.line >= 1 and issue.column >= 1 for issue in issues)
    return issues


@settings(SEEDED, max_examples=300)
@given(st.sampled_from(list(locations(EVERY_KEY))), values, st.none() | words)
def test_any_value_under_any_key_gives_a_workflow_or_issues_whose_repairs_hold(at, value, new_key):
    document = deepcopy(EVERY_KEY)
    owner = reduce(getitem, at[:-1], document)
    owner[new_key if new_key and isinstance(owner, dict) else at[-1]] = value
    text = json.dumps(document)
    assert_repairs_hold(text, assert_answered(text), **SURROUNDINGS)


@settings(SEEDED, max_examples=200)
@given(st.integers(0, 3000), st.integers(0, 20), texts)
def test_any_text_spliced_into_a_file_gives_a_workflow_or_issues(start, length, text):
    original = (REPOSITORY / "workflows/deploy.yaml").read_text()
    assert_answered(original[:start] + text + original[start + length :])


@settings(SEEDED, max_examples=150)
@given(st.text() | texts)
def test_any_text_at_all_is_refused_with_a_reason(text):
    assert assert_answered(text)


ONE = "steps: [{id: a, type: value, value: %s}]"
ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("text", "code", "limit"),
    [
        (ALIAS_BOMB, "too_large", "limits.file_bytes"),
        (ONE % ("[" * 10_000 + "]" * 10_000), "too_deep", "limits.depth"),
        (ONE % ("[" * 10_000), "too_deep", "limits.depth"),
        (ONE % ('"${{ ' + "[" * 10_000 + "]" * 10_000 + ' }}"'), "too_deep", "32 levels"),
        ("steps:\n" + "".join(f"- {{id: s{n}, type: stop}}\n" for n in range(2001)), "too_large", "limits.steps"),
    ],
    ids=["aliases", "brackets", "open brackets", "brackets in an expression", "steps"],
)
def test_a_bomb_gets_one_refusal_that_names_the_limit(project, text, code, limit):
    [issue] = project.issues(text)
    assert issue["code"] == code
    assert limit in issue["message"]


def test_the_check_ends_at_two_hundred_issues():
    issues = check(ONE % json.dumps("".join(f"${{{{ steps.s{n}.data }}}}" for n in range(1000))))
    assert (len(issues), issues[-1].code) == (201, "too_many_issues")


def test_values_that_double_at_each_step_are_followed_without_doubling_the_work():
    step = "- {id: s%d, type: value, value: ['${{ [steps.s%d.data] }}', {a: '${{ steps.s%d.data }}', b: [1]}]}\n"
    assert check("steps:\n- {id: s0, type: value, value: 1}\n" + "".join(step % (n + 1, n, n) for n in range(60))) == []
