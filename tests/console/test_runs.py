import html
import json
import re

from support.project import eventually

SECRET = "a-secret-of-the-shop"


def shown(console, run, **query):
    """The text in the panel's first box, exactly."""
    panel = console.get(f"/runs/{run}", **query).text.partition('id="panel"')[2]
    return html.unescape(re.search(r"<pre[^>]*><code>(.*?)</code>", panel, re.DOTALL)[1])


def test_the_form_gives_each_input_its_type(console):
    workflow = """
        inputs: {code: string, id: integer, on: boolean, tags: array, size: {enum: [1, 2]}, note: {type: string, default: none}}
        steps: [{id: all, type: value, value: "${{ inputs }}"}]
    """
    run = console.start(
        "typed", workflow, code="007", id="9007199254740993", on="false", tags='["a"]', size="2", note=""
    )
    assert console.result(run) == {
        "code": "007",
        "id": 9007199254740993,
        "on": False,
        "tags": ["a"],
        "size": 2,
        "note": "none",
    }
    refusal = console.post(
        "/workflows/typed/start", fields={"code": "", "id": "many", "on": "true", "tags": "[]", "size": "1"}
    )
    assert refusal["error"]["code"] == "bad_arguments"
    assert "id" in refusal["error"]["message"]


def test_an_approval_is_recorded_as_a_persons_and_only_once(console):
    run = console.start("gate", "steps: [{id: ok, type: approval, message: Open the gate?, details: {to: all}}]")
    assert '{ "to": "all" }' in console.text("/").partition("Open the gate?")[2]
    [key] = console.keys(run)
    console.answer(run, approved="true", comment="")
    assert console.result(run) == {"approved": True, "comment": ""}
    assert console.project.receipts(run)["ok"]["answered_by"] == "a person, in the console"
    assert console.post(f"/runs/{run}/answer", key=key, fields={"approved": "false"})["error"]["code"] == "too_late"
    assert "Open the gate?" not in console.text("/")


def test_a_stale_form_does_not_answer_the_next_wait_of_that_id(console):
    run = console.start(
        "twice",
        "steps: [{id: n, type: ask, message: Number?, schema: {type: integer}, retry: {attempts: 2, delay: 0, until: steps.n.data > 5}}]",
    )
    [first] = console.keys(run)
    assert console.answer(run, answer="few")["error"]["code"] == "bad_answer"
    console.answer(run, answer="1")
    eventually(lambda: console.keys(run) not in ([], [first]))
    assert console.post(f"/runs/{run}/answer", key=first, fields={"answer": "7"})["error"]["code"] == "too_late"
    console.answer(run, answer="9")
    assert console.result(run) == 9


def test_large_details_are_read_whole_on_a_page_of_their_own(console):
    run = console.start(
        "long",
        "steps: [{id: n, type: script, run: seq 100000}, {id: ok, type: approval, message: Long?, details: '${{ steps.n.text }}'}]",
    )
    path = html.unescape(re.search(r'href="([^"]*)">Read the details', console.get(f"/runs/{run}").text)[1])
    assert "1 2 3 4" in console.text(path)
    assert "99999 100000" in console.text(f"{path}&offset=500000")


def test_a_consent_shows_powers_changes_and_plan_and_carries_out_the_save(console):
    old = "steps:\n  - {id: say, type: script, run: [echo, old]}\n"
    base = console.post("/workflows/said/save", text=old)["version"]
    run = console.project.call("workflow_compose", definition=old.replace("old", "new"), name="said", base=base)["run"]
    assert re.search(
        r"script:echo Changes .*- - .*old.*\+ - .*new.* Plan say: script echo new Definition",
        console.text(f"/runs/{run}"),
    )
    console.answer(run, approved="true")
    assert console.result(run)["saved"] == "said"
    assert console.post(f"/runs/{run}/again")["error"]["code"] == "cannot_reuse"


def test_a_composed_run_asks_for_consent_when_it_is_run_again(console):
    draft = console.project.call("workflow_compose", definition="steps: [{id: say, type: script, run: [echo, '1']}]")[
        "draft"
    ]
    run = console.project.call("workflow_start", draft=draft)["run"]
    console.answer(run, approved="true")
    assert console.result(run) == 1
    assert console.status(console.settled(console.post(f"/runs/{run}/again"))) == "waiting"


def test_cancel_ends_a_run_and_takes_its_wait_from_the_inbox(console):
    run = console.start("doomed", "steps: [{id: go, type: signal, name: never_sent}]")
    assert "never_sent" in console.text("/")
    console.post(f"/runs/{run}/cancel")
    assert "never_sent" not in console.text("/")
    eventually(lambda: console.status(run) == "cancelled")


def test_running_again_with_reuse_takes_the_fixed_file_and_keeps_finished_steps(console):
    workflow = "inputs: {key: string}\nsteps: [{id: a, type: script, run: echo a >> reused.log}, {id: b, type: script, run: exit %s}]\nresult: ${{ size(inputs.key) }}"
    run = console.start("fixed", workflow % 1, key=SECRET)
    console.project.workflow("fixed", workflow % 0)
    masked = html.unescape(re.search(r"<textarea[^>]*>\n(.*?)<", console.get(f"/runs/{run}/again").text)[1])
    again = console.settled(console.post(f"/runs/{run}/again", fields={"key": masked}, reuse="yes"))
    assert SECRET not in masked
    assert console.status(again) == "succeeded"
    assert console.project.read("reused.log") == "a\n"
    folder = next(console.project.home.glob(f"state/*/runs/{again}"))
    assert any(SECRET in path.read_text() for path in folder.glob("outputs/*"))


def test_no_view_or_download_shows_a_secret(console):
    run = console.start(
        "leaky",
        "steps: [{id: leak, type: script, env: {K: '${{ secrets.SHOP_KEY }}'}, run: 'echo key=$K; echo $K >&2; exit 1'}]",
    )
    views = [{}, {"tab": "query", "expr": "steps.leak"}, {"tab": "query", "expr": "steps.leak.text.upperAscii()"}]
    texts = [console.get(f"/runs/{run}", step="leak", **view).text for view in views]
    texts.append(console.get(f"/runs/{run}/download", step="leak").text)
    assert all("key=" in text.lower() and SECRET not in text.lower() for text in texts)


def test_a_large_output_is_paged_without_losing_a_character(console):
    text = "é€😀x" * 15_000
    console.project.write("wide.txt", text)
    run = console.start("wide", "steps: [{id: wide, type: read_file, path: wide.txt}]")
    assert "".join(shown(console, run, step="wide", offset=offset) for offset in (0, 65536, 131072)) == text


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
    assert shown(console, run, step="n", tab="query", expr="steps['n[151]'].data") == "1"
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


def test_a_schedule_is_set_paused_resumed_and_closed(console):
    console.project.workflow("yearly", "inputs: {n: integer}\nsteps: [{id: n, type: value, value: '${{ inputs.n }}'}]")
    assert console.post("/workflows/yearly/schedule", cron="often", fields={"n": "1"})["error"]["code"] == "bad_cron"
    console.post("/workflows/yearly/schedule", cron="0 0 1 1 *", check="result == 2", fields={"n": "1"})
    assert "result == 2" in console.text("/schedules/yearly")
    for action, status in (("pause", "Paused"), ("resume", "Active"), ("close", "Closed")):
        console.post(f"/schedules/yearly/{action}")
        assert f"{status} yearly" in console.text("/workflows/yearly")
