import json

import pytest

UPPER = "steps.read.text.upperAscii()"


@pytest.mark.parametrize(
    ("keys", "shown"),
    [
        ({"when": f"int({UPPER}) > 0"}, "KEY=***"),
        ({"when": "int(steps.read.text.substring(0, 18)) > 0"}, "int"),
        ({"when": f"dyn({UPPER})"}, "KEY=***"),
        ({"for_each": f"dyn({UPPER})"}, "KEY=***"),
        ({"value": f"${{{{ int({UPPER}) }}}}"}, "KEY=***"),
        ({"verify": {"check": f"int({UPPER}) > 0"}}, "KEY=***"),
        ({"value": f"${{{{ {UPPER} }}}}", "verify": {"check": "false"}}, "KEY=***"),
        ({"value": f"${{{{ [{UPPER}] }}}}", "output_schema": {"items": {"enum": ["a"]}}}, "left out"),
        ({"type": "script", "run": ["echo", f"${{{{ int({UPPER}) }}}}"]}, "KEY=***"),
        ({"type": "write_file", "path": "out", "content": "", "append": f"${{{{ dyn({UPPER}) }}}}"}, "append"),
        ({"type": "script", "run": ["echo"], "when": f"int({UPPER}) > 0"}, "KEY=***"),
    ],
)
def test_an_error_shows_no_secret_that_was_cut_or_changed(project, keys, shown):
    project.write(project.home / "secrets.env", "MINE=hidden-value-abcdef\n")
    project.write("file", "key=hidden-value-abcdef")
    step = {"id": "it", **({} if "type" in keys else {"type": "value", "value": 1}), **keys}
    error = project.error(json.dumps({"steps": [{"id": "read", "type": "read_file", "path": "file"}, step]}))
    assert (error["step"], "hidden" in error["message"].lower()) == ("it", False)
    assert shown in error["message"]


@pytest.mark.parametrize(
    "step",
    [
        {"type": "read_file", "path": "cache/${{ steps.piece.data }}"},
        {"type": "script", "run": ["${{ steps.read.text.split('_')[1].upperAscii() }}"]},
        {"type": "http", "url": "http://127.0.0.1:bad/?key=${{ steps.piece.data }}"},
    ],
)
def test_a_step_that_quotes_its_keys_shows_no_piece_of_a_secret(project, step):
    project.env["A_TOKEN"] = "tok_hidden123456"
    project.write("file", "tok_hidden123456")
    piece = {"id": "piece", "type": "value", "value": "${{ steps.read.text.split('_')[1] }}"}
    steps = [{"id": "read", "type": "read_file", "path": "file"}, piece, {"id": "it", **step}]
    error = project.error(json.dumps({"steps": steps}))
    assert (error["step"], "***" in error["message"], "hidden" in error["message"].lower()) == ("it", True, False)
