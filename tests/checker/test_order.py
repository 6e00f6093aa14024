"""Steps that would run too early, or never."""

import pytest

from support.checking import check

APPROVAL = "{id: ok, type: approval, message: Go?}"
GOES_ON = "{id: ok, type: approval, message: Go?, on_error: continue}"
GATE = "{id: ok, type: stop, when: 'true'}"
LOOP = "{id: l, type: loop, until: index > 2, steps: [{id: v, type: value, value: '${{ %s }}'}]}"


def found(*steps, rest=""):
    return check("steps:\n" + "".join(f"- {step}\n" for step in steps) + rest)


@pytest.mark.parametrize("test", ["!steps.ok.data.approved", "true && steps.ok.data.approved == false"])
def test_a_step_for_a_rejection_that_never_reaches_it_is_an_issue(test):
    step = f"{{id: no, type: value, value: 1, when: '{test}'}}"
    [issue] = found(APPROVAL, step)
    assert (issue.code, issue.line, issue.warning) == ("unreachable", 3, False)
    assert "a rejection never reaches" in issue.message
    assert "`on_error: continue`" in issue.message
    assert found(GOES_ON, step) == []
    assert found(APPROVAL, rest=f"finally: [{step}]") == []
    assert found(f"{{id: ok, type: approval, message: Go?, on_error: [{step}]}}") == []
    assert found(f"{{id: g, type: group, on_error: continue, steps: [{APPROVAL}]}}", step) == []


def test_a_step_for_a_failure_that_never_reaches_it_gets_a_warning():
    [issue] = found("{id: a, type: script, run: date}", "{id: b, type: stop, when: steps.a.status == 'failed'}")
    assert (issue.code, issue.warning) == ("unreachable", True)


@pytest.mark.parametrize("gate", [APPROVAL, GATE, f"{{id: g, type: group, steps: [{APPROVAL}]}}"])
def test_a_side_effect_that_does_not_wait_for_a_gate_above_it_gets_a_warning(gate):
    [issue] = found("{id: a, type: value, value: 1}", gate, "{id: b, type: script, run: date, needs: [a]}")
    assert (issue.code, issue.line, issue.warning) == ("bypassed_gate", 4, True)
    assert "`ok`" in issue.message


@pytest.mark.parametrize(
    "step",
    [
        "{id: b, type: http, url: 'http://a', needs: []}",
        "{id: b, type: read_file, path: a, needs: []}",
        "{id: b, type: script, run: date, needs: [a]}",
        "{id: b, type: script, run: [echo, '${{ steps.ok.data.comment }}'], needs: []}",
    ],
)
def test_a_step_that_only_reads_or_waits_for_the_gate_indirectly_gets_none(step):
    assert found(APPROVAL, "{id: a, type: value, value: 1}", step) == []


def test_the_first_step_after_a_stop_with_no_condition_gets_a_warning():
    [issue] = found("{id: end, type: stop}", "{id: a, type: value, value: 1}", "{id: b, type: value, value: 1}")
    assert (issue.code, issue.line, issue.warning) == ("unreachable", 3, True)


@pytest.mark.parametrize("use", ["steps.l.data.map(r, r)", "size(steps.l.data)", "steps.l.data.sum()"])
def test_a_list_function_on_a_loops_data_gets_a_warning_that_points_to_rounds(use):
    [issue] = found(LOOP % "[index]", rest=f"result: ${{{{ {use} }}}}")
    assert (issue.code, issue.warning) == ("last_round", True)
    assert "`steps.l.rounds`" in issue.message
    assert found(LOOP % "default(previous, []) + [index]", rest=f"result: ${{{{ {use} }}}}") == []


def test_a_default_answer_with_no_timeout_gets_a_warning():
    [issue] = found("{id: a, type: ask, message: m, default: x}")
    assert (issue.code, issue.warning) == ("no_effect", True)
