"""Many processes on one project."""

from concurrent.futures import ThreadPoolExecutor

from support.wire import Wire


def four(project):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(lambda _: Wire(project), range(4)))


def test_four_servers_take_a_thousand_runs_with_no_error_and_none_twice(project):
    project.workflow(
        "job",
        """
        inputs: {n: integer}
        steps:
          - {id: gate, type: signal, name: go, when: inputs.n % 5 == 0}
          - {id: a, type: script, run: [sh, -c, 'echo $0 >> log', "${{ inputs.n }}"]}
        """,
    )
    wires = four(project)

    def take(server):
        """Each run is asked for by two servers."""
        runs = {}
        for n in (n for n in range(1000) if n % 2 == server % 2):
            reply = wires[server].call("workflow_start", workflow="job", inputs={"n": n}, idempotency_key=str(n))
            runs[n] = reply["run"]
            if reply["status"] == "waiting":
                reply = wires[server].call("workflow_answer", run=reply["run"], id="go")
            assert reply.get("status") == "succeeded" or reply["error"]["code"] == "too_late", reply
        return runs

    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(take, range(4)))
    assert runs[:2] == runs[2:]
    assert sorted(map(int, project.read("log").split())) == list(range(1000))


def test_of_simultaneous_answers_exactly_one_wins(project):
    project.workflow(
        "job",
        "steps: [{id: q, type: ask, message: Who?, schema: integer}, {id: a, type: script, run: tee -a log, stdin: '${{ steps.q.data }}'}]",
    )
    wires, winners = four(project), []

    def answer(number, run):
        return wires[number].call("workflow_answer", run=run, id="q", answer=number)

    with ThreadPoolExecutor(4) as pool:
        for _ in range(10):
            replies = list(pool.map(answer, range(4), [wires[0].call("job")["run"]] * 4))
            [winner] = [number for number, each in enumerate(replies) if each.get("result") == str(number)]
            assert [each["error"]["code"] for each in replies if "error" in each] == ["too_late"] * 3
            winners.append(winner)
    assert list(map(int, project.read("log").split())) == winners


def test_servers_that_take_turns_at_one_runs_waits_each_catch_up(project):
    project.workflow("job", "steps: [{id: q, type: ask, message: N?, schema: integer, for_each: lists.range(6)}]")
    with project.in_process() as one, project.in_process() as other:
        run = one.call("job")["run"]
        for number in range(6):
            reply = (other, one)[number % 2].call("workflow_answer", run=run, id=f"q[{number}]", answer=number)
    assert reply["result"] == list(range(6))
