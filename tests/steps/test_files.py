import errno
import json
import os
import stat

import pytest


def workflow(type, **keys):
    return json.dumps({"description": "A file step.", "steps": [{"id": "it", "type": type, **keys}]})


@pytest.fixture
def outside(project, tmp_path_factory):
    """A folder beyond the project, which the project's `link` points to."""
    folder = tmp_path_factory.mktemp("outside")
    (folder / "private.txt").write_text("private")
    (project.dir / "link").symlink_to(folder)
    return folder


@pytest.mark.parametrize(
    ("name", "content", "keys", "output"),
    [
        ("a.txt", b"1.10\n", {}, "1.10\n"),
        ("a.JSON", b'{"a": 1}', {}, {"a": 1}),
        ("a.json", b"{broken", {"parse": "text"}, "{broken"),
        ("a.tsv", b"a\tb\n1\t2\n", {}, [{"a": "1", "b": "2"}]),
        ("a.txt", "café".encode("utf-16"), {"encoding": "utf-16"}, "café"),
        ("a.txt", b"\xef\xbb\xbfcaf\xe9", {}, "caf\ufffd"),
    ],
)
def test_reading_goes_by_extension_and_encoding(project, name, content, keys, output):
    project.write(name, content)
    assert project.result(workflow("read_file", path=name, **keys)) == output


@pytest.mark.parametrize(
    ("type", "keys", "code", "words"),
    [
        ("read_file", {"path": "missing.txt"}, "file_not_found", "missing.txt"),
        ("read_file", {"path": "folder"}, "file_error", "it is a folder"),
        ("read_file", {"path": "pipe"}, "file_error", "not a regular file"),
        ("write_file", {"path": "pipe", "content": "x", "append": True}, "file_error", "not a regular file"),
        ("write_file", {"path": "folder", "content": "x"}, "file_error", "it is a folder"),
        ("write_file", {"path": "new/", "content": "x"}, "file_error", "names a folder"),
        ("write_file", {"path": "folder/a/b", "content": "x"}, "file_error", "Not a directory"),
        ("write_file", {"path": "new", "content_file": "missing.txt"}, "file_not_found", "missing.txt"),
    ],
)
def test_what_is_not_a_file_gives_a_clear_error(project, type, keys, code, words):
    project.write("folder/a", "")
    os.mkfifo(project.dir / "pipe")
    error = project.error(workflow(type, **keys))
    assert error["code"] == code
    assert words in error["message"]
    assert not (project.dir / "new").exists()


@pytest.mark.parametrize(
    ("type", "keys"),
    [
        ("read_file", {"path": "${{ 'link/private.txt' }}"}),
        ("list_files", {"glob": "${{ 'link/*' }}"}),
        ("write_file", {"path": "${{ 'link/private.txt' }}", "content": "x"}),
        ("write_file", {"path": "copy.txt", "content_file": "${{ 'link/private.txt' }}"}),
        ("write_file", {"path": "${{ '.git/config' }}", "content": "x"}),
    ],
)
def test_paths_are_confined(project, outside, type, keys):
    assert project.error(workflow(type, **keys))["code"] == "path_denied"
    assert (outside / "private.txt").read_text() == "private"


@pytest.mark.parametrize(
    ("glob", "paths"),
    [
        ("**/*.txt", ["a.txt", "docs/b.txt", "docs/deep/c.txt"]),
        ("docs/**", ["docs/b.txt", "docs/d.md", "docs/deep/c.txt"]),
        ("./docs/*.{md,txt}", ["docs/b.txt", "docs/d.md"]),
        ("*/*.txt", ["docs/b.txt"]),
        (".git/*", [".git/e.txt"]),
        ("**/.*.txt", ["docs/.f.txt"]),
        ("${{ project.dir }}/a.txt", ["a.txt"]),
        ("missing/*", []),
    ],
)
def test_listing_gives_the_visible_files_in_order(project, outside, glob, paths):
    for name in ("docs/deep/c.txt", "docs/d.md", "docs/b.txt", "a.txt", ".git/e.txt", "docs/.f.txt"):
        project.write(name, "")
    (project.dir / "docs/loop").symlink_to(project.dir)
    (project.dir / "docs/leak.txt").symlink_to(outside / "private.txt")
    assert project.result(workflow("list_files", glob=glob)) == paths


def test_a_glob_with_endless_choices_is_refused_and_holds_nothing_up(project):
    [issue] = project.issues(workflow("list_files", glob="{a,b}" * 40))
    assert issue["code"] == "too_large"
    assert project.error(workflow("list_files", glob="${{ '' }}" + "{a,b}" * 40))["code"] == "too_large"
    assert "job2" in project.session.tools()


def test_values_come_back_from_a_file_as_they_were_written(project):
    value = {"id": 12345678901234567890, "zip": "007", "none": None, "text": 'a\n"b": ${{ 1 }}'}
    result = project.result(
        """
description: Write and read back.
inputs: {value: object}
steps:
  - {id: save, type: write_file, path: new/folder/out.json, content: "${{ inputs.value }}"}
  - {id: load, type: read_file, path: "${{ steps.save.file }}"}
result: ${{ [steps.save.file, steps.load.data] }}
""",
        value=value,
    )
    assert result == [str(project.dir / "new/folder/out.json"), value]


def test_a_replaced_file_keeps_its_mode_and_its_readers(project):
    blob = bytes(range(256)) * 10_000
    project.write("blob", blob)
    project.write("bin/run", "old")
    target = project.dir / "bin/run"
    target.chmod(0o751)
    with target.open() as reader:
        project.result(workflow("write_file", path="bin/run", content_file="blob"))
        assert reader.read() == "old"
    assert target.read_bytes() == blob
    assert stat.S_IMODE(target.stat().st_mode) == 0o751
    assert os.listdir(target.parent) == ["run"]


def test_concurrent_appends_lose_nothing(project):
    keys = {"for_each": "lists.range(40)", "concurrency": 16, "append": True}
    project.result(workflow("write_file", path="logs/all.txt", content="line ${{ item }}\n", **keys))
    assert sorted(project.read("logs/all.txt").splitlines()) == sorted(f"line {n}" for n in range(40))


def test_a_file_can_be_appended_to_itself(project):
    project.write("a.txt", "ab")
    project.result(workflow("write_file", path="a.txt", content_file="a.txt", append=True))
    assert (project.dir / "a.txt").read_text() == "abab"


@pytest.mark.parametrize("append", [False, True])
def test_a_full_disk_leaves_the_old_file(project, monkeypatch, append):
    project.write("out/a.txt", "old")
    folder, fsync = project.dir / "out", os.fsync

    def full(descriptor):
        if any(os.path.samestat(os.fstat(descriptor), path.stat()) for path in folder.iterdir()):
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", full)
    error = project.error(workflow("write_file", path="out/a.txt", content="new", append=append))
    assert error["code"] == "disk_full"
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"a.txt": "old"}


def test_null_content_is_an_error(project):
    error = project.error(workflow("write_file", path="a.txt", content="${{ null }}"))
    assert "null" in error["message"]
    assert not (project.dir / "a.txt").exists()


@pytest.mark.parametrize("keys", [{}, {"content": "a", "content_file": "b"}])
def test_a_write_needs_exactly_one_content(project, keys):
    [issue] = project.run(workflow("write_file", path="a.txt", **keys))["issues"]
    assert "content or content_file" in issue["message"]
