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
