import re

import pytest

from support.console import SECRET
from support.project import eventually


@pytest.fixture
def set_secret(console):
    """While the console is up."""

    def add(name, value):
        path = console.project.home / "secrets.env"
        path.write_text(f'{console.project.read(path)}{name}="{value}"\n')

    return add


def test_no_view_or_download_shows_a_secret(console):
    run = console.start(
        "leaky",
        "steps: [{id: leak, type: script, env: {K: '${{ secrets.SHOP_KEY }}'}, run: 'echo key=$K; echo $K >&2; exit 1'}]",
    )
    views = [{}, {"tab": "query", "expr": "steps.leak"}, {"tab": "query", "expr": "steps.leak.text.upperAscii()"}]
    texts = [console.get(f"/runs/{run}", step="leak", **view).text for view in views]
    texts.append(console.get(f"/runs/{run}/download", step="leak").text)
    assert all("key=" in text.lower() and SECRET not in text.lower() for text in texts)


def test_a_file_that_holds_a_secret_is_masked_and_locked(console):
    console.project.workflow("careless", f"steps: [{{id: n, type: value, value: {SECRET}}}]")
    page = console.get("/workflows/careless/edit").text
    assert SECRET not in page
    assert "data-locked" in page


def test_a_secret_is_masked_from_the_moment_it_is_set(console, set_secret):
    console.project.workflow("late", "steps: [{id: n, type: value, value: set-while-it-is-up}]")
    set_secret("LATE", "set-while-it-is-up")
    assert "set-while-it-is-up" not in console.get("/workflows/late/edit").text


def test_a_secret_is_masked_where_a_page_takes_text_apart(console, set_secret):
    set_secret("TICKS", "left`middle`right")
    set_secret("LINES", "upper\nlower")
    text = "description: left`middle`right\nsteps: [{id: n, type: value, value: 'upper\nlower'}]"
    version = console.post("/workflows/apart/save", text=text)["version"]
    assert "middle" not in console.text("/workflows/apart")
    console.post("/workflows/apart/save", text="steps: []", base=version)
    assert "lower" not in console.text(f"/workflows/apart/versions/{version}")


def test_a_secret_in_another_encoding_is_masked_in_a_download(console):
    console.project.write("export.txt", f"key={SECRET}".encode("utf-16"))
    run = console.start("export", "steps: [{id: file, type: read_file, path: export.txt, encoding: utf-16}]")
    assert console.get(f"/runs/{run}/download", step="file").text == "key=***"


def test_links_and_forms_work_when_a_password_is_a_word_of_their_names(console, set_secret):
    set_secret("PASSWORD", "postgres")
    console.project.workflow(
        "postgres_dump",
        """
        inputs: {postgres_host: {type: string, default: local}, kind: {enum: [postgres, sqlite]}}
        steps:
          - {id: postgres_ok, type: approval, message: Dump?}
          - {id: note, type: write_file, path: dumped, content: "${{ inputs.values().join(' ') }}"}
        """,
    )
    [path] = re.findall(r'href="(/workflows/[^"]*_dump)"', console.get("/workflows").text)
    [host] = console.filled(path)
    assert '<option value="***"' in console.get(path).text
    run = console.settled(console.post(f"{path}/start", fields={host: "far", "kind": "***"}))
    assert "postgres" not in console.text(f"/runs/{run}")
    console.answer(run, approved="true")
    assert eventually(lambda: console.project.read("dumped")) == "far postgres"
