"""The manual's own step type, built and installed as a stranger's would be."""

import json
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing

import pytest

import flowtool.step
from support.manual import examples

PAGE = "step-types.md"
PUBLIC = """
    COMPUTED Budget CallResult Callee CalleeInfo Context Duration Expression Feedback FlowError Json Keys
    ModelEntry ModelStep Outline Output Problem Question Remembering Step StepError Surroundings Text ToolInfo
    ToolReply ToolServers TurnTaking Usage Words as_text clip fixed has_expression host_power listing
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    (source / "pyproject.toml").write_text(examples(PAGE, "toml")[0])
    (source / "flowtool_sqlite.py").write_text(examples(PAGE, "python")[0])
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=source, check=True, capture_output=True
    )
    [wheel] = source.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)  # all that installing a wheel of pure Python comes to
    return site


@pytest.fixture
def shop(project, site):
    project.env["PYTHONPATH"] = str(site)
    with closing(sqlite3.connect(project.dir / "shop.db")) as database:
        database.executescript(
            "CREATE TABLE orders (id, customer); INSERT INTO orders VALUES (1, 'it''s'), (2, 'other')"
        )
    return project


def test_the_public_names_are_these():
    assert flowtool.step.__all__ == PUBLIC.split()
    assert all(hasattr(flowtool.step, name) for name in flowtool.step.__all__)


def test_it_runs_is_checked_and_is_held_to_its_powers(shop):
    text = examples(PAGE, "yaml")[0]
    step = json.dumps({"steps": [{"id": "q", "type": "sqlite", "database": "shop.db", "sql": "DELETE FROM orders"}]})
    shop.workflow("orders", text)
    shop.workflow("deletes", step)
    with shop.connect() as session:
        assert session.call("orders", customer="it's")["result"] == {"ids": [1], "columns": ["id"]}
        assert session.tools()["orders"].annotations.read_only_hint
        assert session.call("deletes")["error"]["code"] == "sql_error"
        assert "columns" in json.dumps(session.call("workflow_catalog", name="sqlite"))

        def compose(old="", new=""):
            return session.call("workflow_compose", definition=text.replace(old, new))

        [spliced] = compose("= ?", "= '${{ inputs.customer }}'")["issues"]
        assert (spliced["code"], spliced["path"]) == ("bad_value", "steps.0.sql")
        assert "columns" in compose("found.columns", "found.colums")["issues"][0]["message"]
        draft = compose()
        assert draft["powers"] == ["read:shop.db"]
        assert (
            session.call("workflow_start", draft=draft["draft"], inputs={"customer": "x"})["waiting"][0]["kind"]
            == "consent"
        )
