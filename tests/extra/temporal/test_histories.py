"""What Temporal is told: little enough for its limits, nothing of users' data, and the same on a replay."""

import asyncio
import os
from pathlib import Path

import pytest
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer

from flowtool.runtime.temporal.workflow import RunWorkflow
from support.project import eventually
from support.web import Reply, Web

SAVED = Path(__file__).with_name("histories")


def replay(*histories):
    async def each():
        replayer = Replayer(workflows=[RunWorkflow])
        return [await replayer.replay_workflow(history) for history in histories]

    assert [result.replay_failure for result in asyncio.run(asyncio.wait_for(each(), 120))] == [None] * len(histories)


def result(client, text):
    run = client.run(text)["run"]
    eventually(lambda: client.call("workflow_status", run=run, wait=45)["status"] != "running", 600)
    return run, client.call("workflow_read", run=run)


def test_a_for_each_of_10_000_requests_ends_within_temporals_limits(team):
    team.worker()
    with Web() as web:
        web.on("/", Reply({"n": 1}))
        step = f"{{id: a, type: http, url: '{web.url}/', for_each: lists.range(10000), concurrency: 3000}}"
        run, read = result(
            team.machine(), f"concurrency: 3000\nsteps: [{step}]\nresult: ${{{{ steps.a.data.map(x, x.n).sum() }}}}"
        )
    assert read == {"value": 10_000}
    histories = team.histories(run)
    assert len(histories) > 1
    assert max(len(each.events) for each in histories) < 20_000
    replay(histories[0], histories[-1])


def test_pure_items_and_rounds_cost_no_activity(team):
    team.worker()
    run, read = result(
        team.machine(),
        """
        steps:
          - {id: a, type: value, for_each: lists.range(10000), value: "${{ item }}"}
          - {id: l, type: loop, max_iterations: 5000, until: index == 4999, steps: [{id: v, type: value, value: 1}]}
        result: ${{ size(steps.a.data) + size(steps.l.rounds) }}
        """,
    )
    assert read == {"value": 15_000}
    assert sum(len(each.events) for each in team.histories(run)) < 200


def test_a_history_holds_no_secret_and_no_payload(team):
    team.worker(DB="hush-the-secret")
    client = team.machine()
    client.workflow(
        "job",
        """
        description: hush-description
        inputs: {word: string}
        steps:
          - {id: a, type: script, env: {S: "${{ secrets.DB }}"}, run: echo hush-output $S}
          - {id: b, type: script, for_each: [hush-item], retry: 2, on_error: continue, run: echo hush-error >&2; false}
          - {id: slow, type: group, timeout: 1s, on_error: continue, steps: [{id: s, type: script, run: sleep 60}]}
          - {id: q, type: ask, message: "hush-question ${{ inputs.word }}", timeout: 1h}
          - {id: event, type: signal, name: hush-name}
          - {id: r, type: remember, values: {hush: hush-state}}
        result: ${{ [steps.a.text, steps.q.data, steps.event.data] }}
        """,
    )
    run = client.call("workflow_start", workflow="job", inputs={"word": "hush-input"}, idempotency_key="hush-key")[
        "run"
    ]
    client.call("workflow_answer", run=run, id="hush-name", answer="hush-event")
    reply = client.call("workflow_answer", run=run, id="q", answer="hush-answer")
    assert reply["result"] == ["hush-output ***", "hush-answer", "hush-event"]
    [history] = eventually(
        lambda: (
            (found := team.histories(run))[-1].events[-1].HasField("workflow_execution_completed_event_attributes")
            and found
        )
    )
    stored = b"".join(event.SerializeToString() for event in history.events)
    assert (b'"b[0]#2"' in stored, b"hush" in stored) == (True, False)
    replay(history)
    if name := os.environ.get("FLOWTOOL_TEST_SAVE_HISTORY"):
        (SAVED / f"{name}.json").write_text(anonymous(history).to_json())


def anonymous(history):
    for event in history.events:
        attributes = getattr(event, event.WhichOneof("attributes"))
        if hasattr(attributes, "identity"):
            attributes.identity = "worker"
        if hasattr(attributes, "task_queue"):
            attributes.task_queue.name = "queue"
    return history


@pytest.mark.parametrize("saved", sorted(SAVED.glob("*.json")), ids=lambda path: path.stem)
def test_a_saved_history_replays(saved):
    replay(WorkflowHistory.from_json(saved.stem, saved.read_text()))
