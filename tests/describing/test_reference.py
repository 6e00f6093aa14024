import json

import jsonschema_rs
import pytest

from flowtool.language.text.yaml import load_yaml
from flowtool.service.reference.editor import editor_schema
from flowtool.service.reference.page import reference_page
from support.project import REPOSITORY

EXAMPLES = [path for path in sorted(REPOSITORY.glob("workflows/*.yaml")) if not path.name.endswith(".test.yaml")]
PLUGIN = '''
    from flowtool.step import Keys, Step, Text

    class Branch(Keys):
        twigs: list["Branch"] = []
        """Smaller ones."""

    class Plant(Step):
        """Plants a sapling."""

        outputs = {"height": {"type": "number", "description": "In metres."}}

        species: Text
        """Its Latin
        name."""
        holes: int = 2
        crown: Branch | None = None

        async def run(self, context): ...
'''


@pytest.fixture(scope="module")
def editor():
    assert jsonschema_rs.meta.is_valid(editor_schema())
    return jsonschema_rs.validator_for(editor_schema())


def test_the_reference_page_is_up_to_date():
    page = (REPOSITORY / "docs" / "reference.md").read_text(encoding="utf-8")
    assert page == reference_page(), "run scripts/reference"


def test_the_page_gives_each_keys_type_default_and_meaning():
    lines = reference_page().splitlines()
    for start in [
        "| `ok_codes` | list of whole numbers | `[0]` | The exit codes",
        "| `retry` | whole number or map |  | The number of attempts",
        "| `retry.delay` | duration | `1` | Before the second",
        "| `until` | condition | required | Tested after",
        "| `on_error` | `fail`, `continue` or list of steps | `fail` |",
        "| `auth.basic.user` | text | required | The user name.",
        "| `status_code` | whole number | The status",
        "| `size(value: string\\|bytes\\|list\\|map) -> int` |",
    ]:
        assert any(line.startswith(start) for line in lines), start


@pytest.mark.parametrize(
    "path", [*EXAMPLES, REPOSITORY / "tests/durability/everything.yaml"], ids=lambda path: path.stem
)
def test_the_editor_schema_accepts_each_example(editor, path):
    assert [error.message for error in editor.iter_errors(load_yaml(path.read_text(encoding="utf-8")).value)] == []


@pytest.mark.parametrize(
    "text",
    [
        "steps: [{id: a, type: script, run: [echo, 1.10, true], env: {N: 3}, title: 7, timeout: 30}]",
        "steps: [{id: a, type: script, run: 'true', shell: \"${{ 'sh' }}\", ok_codes: '${{ [0] }}', retry: '${{ 2 }}'}]",
        "steps: [{id: a, type: write_file, path: x, content: {a: [1]}, append: yes, parse: text, retry: '3'}]",
        "steps: [{id: a, type: sleep, at: '2001-01-02 09:00+01:00', retry: {attempts: '${{ 2 }}', when: true}}]",
        "{description: 5, concurrency: '${{ 2 }}', steps: [{id: a, type: stop, needs: null, when: false}]}",
    ],
)
def test_the_editor_schema_accepts_the_loose_spellings_that_run(project, editor, text):
    assert project.run(text)["status"] == "succeeded"
    assert editor.is_valid(load_yaml(text).value)


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("{%s: x, steps: [{id: a, type: stop}]}", "description", "descripton"),
        ("steps: [{id: a, type: stop, %s: 1}]", "timeout", "timout"),
        ("steps: [{id: a, type: %s}]", "stop", "halt"),
        ("steps: [{id: a, type: value, value: 1, %s: x}]", "title", "url"),
        ("steps: [{id: a, type: http, %s: x}]", "url", "body"),
        ("steps: [{id: a, type: stop, retry: {%s: 2}}]", "attempts", "tries"),
        ("steps: [{id: a, type: stop, retry: %s}]", "3", "often"),
        ("steps: [{id: a, type: script, run: x, shell: %s}]", "sh", "fish"),
        ("steps: [{id: a, type: http, url: x, auth: {basic: {user: u, %s: p}}}]", "password", "pass"),
        ("steps: [{id: a, type: stop, on_error: [{id: b, type: stop, %s: 1}]}]", "result", "reslt"),
        ("steps: [{id: a, type: branch, cases: [{when: x, steps: [{id: b, type: stop, %s: 1}]}]}]", "result", "reslt"),
    ],
)
def test_the_editor_schema_flags_a_mistake_at_any_depth(editor, text, right, wrong):
    assert editor.is_valid(load_yaml(text % right).value)
    assert not editor.is_valid(load_yaml(text % wrong).value)


def test_a_plug_ins_step_type_shows_up_by_itself_even_beside_a_broken_one(project):
    project.write("site/garden.py", PLUGIN)
    project.write("site/garden-1.dist-info/METADATA", "Name: garden\nVersion: 1\n")
    project.write("site/garden-1.dist-info/entry_points.txt", "[flowtool.steps]\nplant=garden:Plant\nweed=gone:Weed\n")
    project.env["PYTHONPATH"] = str(project.dir / "site")

    assert project.cli_json("catalog", "--name", "plant") == {
        "kind": "step",
        "name": "plant",
        "description": "Plants a sapling.",
        "keys": [
            {"name": "species", "type": "text", "required": True, "description": "Its Latin name."},
            {"name": "holes", "type": "whole number", "default": 2},
            {
                "name": "crown",
                "type": "map",
                "keys": [{"name": "twigs", "type": "list", "description": "Smaller ones."}],
            },
        ],
        "adds": [{"name": "height", "type": "number", "description": "In metres."}],
    }
    printed = project.cli("schema").stdout
    editor = jsonschema_rs.validator_for(json.loads(printed))
    assert "Its Latin name." in printed
    assert editor.is_valid({"steps": [{"id": "a", "type": "plant", "species": "Acer", "crown": {"twigs": [{}]}}]})
    assert not editor.is_valid({"steps": [{"id": "a", "type": "plant", "species": "Acer", "hols": 1}]})
