import pytest

ONE, TWO = (f"steps: [{{id: n, type: value, value: {n}}}]\n" for n in (1, 2))

REPAIRS = {
    "a key": (
        "steps:\n    -   id: a   # first\n        type: script\n\n        timout:  5s  # slow\n        run: [ls]\n",
        "steps:\n    -   id: a   # first\n        type: script\n\n        timeout:  5s  # slow\n        run: [ls]\n",
    ),
    "a word in a folded text": (
        "inputs: {name: string}\nsteps:\n  - id: a\n    type: value\n    value: >- # why\n      Hello,\n      ${{ inputs.nmae }}\n# end\n",
        "inputs: {name: string}\nsteps:\n  - id: a\n    type: value\n    value: >- # why\n      Hello,\n      ${{ inputs.name }}\n# end\n",
    ),
    "an expression in source": (
        "inputs: {f: string}\nsteps:\n  - id: a # é😀\n    type: script\n    run: |\n      # count\n      wc ${{ inputs.f }}\n\n  # next\n  - {id: b, type: value, value: 1}\n",
        'inputs: {f: string}\nsteps:\n  - id: a # é😀\n    type: script\n    run: |\n      # count\n      wc "$INPUT_F"\n    env:\n      INPUT_F: ${{ inputs.f }}\n\n  # next\n  - {id: b, type: value, value: 1}\n',
    ),
    "braces on one line": (
        "inputs: {f: string}\nsteps: [{id: a, type: script, run: 'wc ${{ inputs.f }}'}] # all\n",
        """inputs: {f: string}\nsteps: [{id: a, type: script, run: 'wc "$INPUT_F"', env: {"INPUT_F":"${{ inputs.f }}"}}] # all\n""",
    ),
    "missing quotes": (
        "steps:\n  - id: a\n    type: value\n    value: ${{ true ? 1 : 2 }} # pick\n",
        'steps:\n  - id: a\n    type: value\n    value: "${{ true ? 1 : 2 }}" # pick\n',
    ),
    "json": (
        '{\n  "steps": [{"id": "a", "type": "script", "command": ["ls"]}]\n}\n',
        '{\n  "steps": [{"id": "a", "type": "script", "run": ["ls"]}]\n}\n',
    ),
}


@pytest.mark.parametrize(("broken", "mended"), REPAIRS.values(), ids=REPAIRS)
def test_a_repair_keeps_comments_and_layout(console, broken, mended):
    [issue] = console.post("/workflows/x/check", text=broken)["issues"]
    assert console.post("/workflows/x/repair", text=broken, repair=issue["repair"]) == {"text": mended}
    checked = console.post("/workflows/x/check", text=mended)
    assert checked["issues"] == []
    assert checked["graph"]["nodes"][0]["id"] == "a"


def test_a_repair_that_does_not_fit_is_refused(console):
    refusal = console.post("/workflows/x/repair", text=ONE, repair='[{"op": "remove", "path": "/steps/7"}]')
    assert refusal["error"]["code"] == "cannot_repair"


def test_a_save_or_delete_leaves_a_change_made_on_disk(console):
    base = console.post("/workflows/shared/save", text=ONE)["version"]
    console.project.workflow("shared", TWO)
    refusal = console.post("/workflows/shared/save", text=ONE + "# mine\n", base=base)
    assert refusal["error"]["code"] == "conflict"
    assert f"-{TWO}" in refusal["disk"]["changes"]
    assert console.post("/workflows/shared/delete", base=base)["error"]["code"] == "conflict"
    assert console.post("/workflows/shared/save", text=ONE)["error"]["code"] == "conflict"
    assert console.project.read("workflows/shared.yaml") == TWO


def test_what_is_replaced_or_deleted_is_kept_as_a_version(console):
    console.project.workflow("kept", ONE)
    first = console.project.call("workflow_catalog", name="kept")["version"]
    second = console.post("/workflows/kept/save", text=TWO, base=first)["version"]
    console.post("/workflows/kept/delete", base=second)
    assert not (console.project.dir / "workflows/kept.yaml").exists()
    assert "with versions kept: kept" in console.text("/workflows")
    assert "value: 1" in console.text(f"/workflows/kept/versions/{first}")
    assert "value: 2" in console.get("/workflows/kept/edit", version=second).text


def test_a_save_keeps_a_files_link_mode_and_line_ends(console):
    target = console.project.write("elsewhere/real.yaml", ONE.replace("\n", "\r\n").encode())
    target.chmod(0o600)
    link = console.project.workflow("linked", "")
    link.unlink()
    link.symlink_to(target)
    console.post(
        "/workflows/linked/save", text=TWO, base=console.project.call("workflow_catalog", name="linked")["version"]
    )
    assert link.is_symlink()
    assert target.read_bytes() == TWO.replace("\n", "\r\n").encode()
    assert target.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["Upper", "two words", ".hidden", "workflow_start", "x" * 41])
def test_a_new_workflow_needs_a_tools_name(console, name):
    assert console.post(f"/workflows/{name}/save", text=ONE)["error"]["code"] == "bad_name"


def test_an_example_is_copied_with_its_companions(console):
    assert "Use log_triage" in console.text("/new")
    assert console.post("/new/log_triage")["go"] == "/workflows/log_triage/edit"
    assert console.project.read("workflows/log_triage.py")
    assert console.post("/new/nothing")["error"]["code"] == "unknown_workflow"


def test_a_file_that_is_not_text_is_shown_with_its_issue(console):
    console.project.write("workflows/binary.yaml", b"\xff\xfe")
    assert all(
        "not UTF-8" in console.text(path) for path in ("/workflows", "/workflows/binary", "/workflows/binary/edit")
    )
