"""Temporal is an extra. tests/extra/temporal has the tests that need its servers."""

import pytest

JOB = "steps: [{id: a, type: script, runs_on: gpu, run: echo hi}]"
ENGINE = "engine: {temporal: {address: '127.0.0.1:1'}, artifacts: '%s'}"


@pytest.fixture
def without_the_extra(project):
    for name in ("temporalio", "obstore"):
        project.write(project.home / f"absent/{name}.py", "raise ImportError('not installed')")
    project.env["PYTHONPATH"] = str(project.home / "absent")
    project.workflow("job", JOB)


def test_the_local_host_ignores_labels_and_imports_nothing_of_temporal(project, without_the_extra):
    project.env["PYTHONPROFILEIMPORTTIME"] = "1"
    done = project.cli("run", "job")
    assert done.stdout == "hi\n"
    assert "flowtool.runtime.local.host" in done.stderr
    assert [name for name in ("temporal", "obstore") if name in done.stderr] == []


def test_an_engine_without_the_extra_says_what_to_install(project, without_the_extra):
    project.configure(ENGINE % project.home)
    error = project.cli_json("run", "job")["error"]
    assert (error["code"], "`temporal`" in error["message"]) == ("missing_extra", True)


def test_a_server_runs_nothing_locally_once_the_config_has_an_engine(project):
    assert project.result(JOB) == "hi"
    project.configure(ENGINE % project.home)
    assert project.run(JOB)["error"]["code"] == "engine_changed"


def test_a_bad_engine_or_label_is_refused_with_its_place(project):
    for label in ("two words", "${{ 1 }}"):
        assert [each["path"] for each in project.issues(JOB.replace("gpu", f"'{label}'"))] == ["steps.0.runs_on"]
    assert project.cli_json("worker", "--labels", "a b")["error"]["code"] == "bad_arguments"
    project.configure("engine: {temporal: {address: nowhere}, artifacts: 'ftp://files'}")
    paths = [each["path"] for each in project.cli_json("worker")["issues"]]
    assert paths == ["engine.temporal.address", "engine.artifacts"]
