import html
import re

from support.project import eventually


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


def test_cancel_ends_a_run_and_takes_its_wait_from_the_inbox(console):
    run = console.start("doomed", "steps: [{id: go, type: signal, name: never_sent}]")
    assert "never_sent" in console.text("/")
    console.post(f"/runs/{run}/cancel")
    assert "never_sent" not in console.text("/")
    eventually(lambda: console.status(run) == "cancelled")


def test_a_wait_whose_details_are_lost_leaves_the_other_waits_and_its_run_within_reach(console):
    lost = console.start(
        "lost",
        "steps: [{id: ok, type: approval, message: Unseen?, details: '${{ lists.range(5000) }}'}]",
    )
    other = console.start("other", "steps: [{id: ok, type: approval, message: Still there?}]")
    for path in console.project.home.glob(f"state/*/runs/{lost}/outputs/*"):
        path.unlink()
    assert re.search(r"Unseen\? a stored output has been deleted.*Still there\?", console.text("/"))
    assert console.keys(lost) == []
    assert "Cancel run" in console.text(f"/runs/{lost}")
    for run in (lost, other):
        console.post(f"/runs/{run}/cancel")
