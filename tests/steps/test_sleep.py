import pytest


@pytest.mark.parametrize("at", ["9999-12-31T23:59:59-05:00", "0001-01-01T00:00:00+05:00"])
def test_a_time_at_the_end_of_the_calendar_is_refused(project, at):
    [issue] = project.issues(f"steps: [{{id: nap, type: sleep, at: '{at}'}}]")
    assert issue["code"] == "bad_value"
    assert "between the years" in issue["message"]
