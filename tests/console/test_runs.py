import json
import re

import pytest

from support.console import SECRET


def test_a_composed_run_asks_for_consent_when_it_is_run_again(console):
    draft = console.project.call("workflow_compose", definition="steps: [{id: say, type: script, run: [echo, '1']}]")[
        "draft"
    ]
    run = console.project.call("workflow_start", draft=draft)["run"]
    console.answer(run, approved="true")
    assert console.result(run) == 1
    assert console.status(console.settled(console.post(f"/runs/{run}/again"))) == "waiting"


def test_running_again_with_reuse_takes_the_fixed_file_and_keeps_finished_steps(console):
    workflow = "inputs: {key: string}\nsteps: [{id: a, type: script, run: echo a >> reused.log}, {id: b, type: script, run: exit %s}, {id: c, type: write_file, path: given, content: '${{ inputs.key }}'}]"
    run = console.start("fixed", workflow % 1, key=SECRET)
    console.project.workflow("fixed", workflow % 0)
    fields = console.filled(f"/runs/{run}/again")
    again = console.settled(console.post(f"/runs/{run}/again", fields=fields, reuse="yes"))
    assert fields == {"key": "***"}
    assert console.status(again) == "succeeded"
    assert console.project.read("reused.log") == "a\n"
    assert console.project.read("given") == SECRET


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_large_output_is_paged_without_losing_a_character(console, encoding):
    text = "é€😀x" * 15_000
    console.project.write("wide.txt", text.encode(encoding))
    run = console.start("wide", f"steps: [{{id: wide, type: read_file, path: wide.txt, encoding: {encoding}}}]")
    assert "".join(console.shown(run, step="wide", offset=offset) for offset in (0, 65536, 131072)) == text


def test_a_long_stderr_shows_its_end_beside_the_exit_code(console):
    run = console.start("noisy", "steps: [{id: noisy, type: script, run: 'seq 100000 >&2; exit 3'}]")
    assert "99999 100000 exit_code 3" in console.text(f"/runs/{run}").partition("Definition")[2]


def test_bytes_that_are_not_text_are_only_downloaded(console):
    run = console.start("zeros", "steps: [{id: zeros, type: script, run: head -c 10 /dev/zero}]")
    assert "These 10 B are not text" in console.text(f"/runs/{run}", step="zeros")
    file = console.get(f"/runs/{run}/download", step="zeros")
    assert file.content == bytes(10)
    assert file.headers["content-disposition"].endswith('.bin"')


def test_a_download_is_an_attachment_and_its_link_works_once(console):
    run = console.start("page", "steps: [{id: page, type: script, run: [echo, '<script>1</script>']}]")
    link = console.post(f"/runs/{run}/download", step="page")["download"]
    file = console.stranger.get(link)
    assert file.text == "<script>1</script>\n"
    assert file.headers["content-type"] == "application/octet-stream"
    assert file.headers["content-disposition"] == f'attachment; filename="{run}-page.txt"'
    assert console.stranger.get(link).status_code == 401


def test_items_are_paged_filtered_and_queried(console):
    run = console.start(
        "many",
        "steps: [{id: n, type: value, for_each: lists.range(200), on_error: continue, value: '${{ 1 / (item - 150) }}'}]",
    )
    assert "50 of 200 items" in console.text(f"/runs/{run}", step="n", tab="steps", offset=25)
    assert re.findall(
        r"n\[\d+\]", console.text(f"/runs/{run}", step="n", tab="steps", only="failed").partition("199 succeeded")[2]
    ) == ["n[150]"]
    assert console.shown(run, step="n", tab="query", expr="steps['n[151]'].data") == "1"
    assert "nothing is not in scope" in console.text(f"/runs/{run}", tab="query", expr="nothing")


def test_runs_are_filtered_and_paged(console):
    console.project.workflow(
        "batch", "inputs: {n: integer}\nsteps: [{id: n, type: value, value: '${{ 1 / inputs.n }}'}]"
    )
    console.project.call("workflow_start", workflow="batch", batch=[{"n": n} for n in range(53)])

    def rows(**query):
        return console.get("/runs", workflow="batch", **query).text.count('<tr id="run-')

    assert (rows(), rows(offset=50), rows(status="failed")) == (50, 3, 1)


def test_events_tell_of_a_new_wait_and_a_failure_in_another_process(console):
    with console.stranger.stream("GET", "/events", headers=console.headers, timeout=14) as stream:
        notices = (
            notice
            for line in stream.iter_lines()
            if line.startswith("data: ")
            for notice in json.loads(line[6:])["notices"]
        )
        run = console.project.run(
            "steps: [{id: n, type: ask, message: How many?}, {id: no, type: stop, error: Too many}]"
        )["run"]
        assert next(notices)["body"] == "How many?"
        console.project.call("workflow_answer", run=run, answer="nine")
        failure = next(notices)
        assert (failure["run"], failure["body"]) == (run, "Too many")
