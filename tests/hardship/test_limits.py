"""Each limit holds exactly, and input far past it is refused by a server with little memory and CPU time."""

import json
import resource

import psutil
import pytest

from support.project import Project, eventually
from support.scripts import until_exists
from support.wire import Wire

MIB, HOUR, DAY = 2**20, 3600, 86_400
LOWERED = {"output_bytes": 4 * MIB, "read_bytes": MIB, "items": 500, "expression_bytes": MIB, "state_bytes": 1000}


def steps(*each, result=1):
    return json.dumps({"steps": [{"id": f"s{n}", **step} for n, step in enumerate(each)], "result": result})


def value(expression, **keys):
    return {"type": "value", "value": "${{ " + expression + " }}", **keys}


def zeros(count):
    return {"type": "script", "run": ["head", "-c", count, "/dev/zero"]}


def nested(levels):
    """The file, its steps and the step are three of them."""
    return "steps: [{id: a, type: value, value: " + "[" * (levels - 3) + "1" + "]" * (levels - 3) + "}]\nresult: 1"


# For each: a workflow of a given size, the largest size that is allowed, and one far past it.
LIMITS = {
    "file_bytes": (lambda n: (steps(value("1")) + "\n#").ljust(n, "x"), MIB, 16 * MIB),
    "steps": (lambda n: steps(*[{"type": "value", "value": 1}] * n), 2000, 20_000),
    "depth": (nested, 32, 200_000),
    "output_bytes": (lambda n: steps(zeros(n)), 4 * MIB, 2**50),
    "read_bytes": (lambda n: steps(zeros(n), value("size(steps.s0.text)")), MIB, 4 * MIB),
    "items": (lambda n: steps(value("item", for_each=f"lists.range({n})")), 500, 10_000),
    "state_bytes": (lambda n: steps({"type": "remember", "values": {"a": "x" * (n - len('{"a":""}'))}}), 1000, 500_000),
}


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("limits")) as project:
        project.configure(json.dumps({"limits": LOWERED | {"expression_seconds": 0.5}}))
        wire = Wire(project)
        server = psutil.Process(wire.process.pid)
        server.rlimit(resource.RLIMIT_CPU, (60, 60))
        server.rlimit(resource.RLIMIT_DATA, (1024 * MIB, 1024 * MIB))

        def run(text, **others):
            for name, content in {**others, "job": text}.items():
                project.workflow(name, content)
            reply = wire.call("job")
            assert wire.peak_memory() < 400 * MIB
            return reply.get("result") or (reply.get("error") or reply["issues"][0])["message"]

        yield run


@pytest.mark.parametrize("limit", LIMITS)
def test_a_limit_admits_its_own_size_and_refuses_more(capped, limit):
    sized, most, far_over = LIMITS[limit]
    assert f"limits.{limit}" in capped(sized(far_over))
    assert f"limits.{limit}" in capped(sized(most + 1))
    assert capped(sized(most)) == 1


def test_aliases_count_as_what_they_expand_to(capped):
    def doubled(times):
        lists = "".join(f", &a{n + 1} [*a{n}, *a{n}]" for n in range(times))
        return f"steps: [{{id: a, type: value, value: [&a0 {'x' * 1000}{lists}]}}]\nresult: 1"

    assert "limits.file_bytes" in capped(doubled(25))
    assert "limits.file_bytes" in capped(doubled(10))
    assert capped(doubled(9)) == 1


def test_an_expression_is_held_to_its_size_and_its_time(capped):
    def twice(size):
        return steps(zeros(size), value("size(steps.s0.text + steps.s0.text)"))

    assert "limits.expression_bytes" in capped(steps(value("size(lists.range(1000000000000))")))
    assert "limits.expression_bytes" in capped(twice(MIB // 2 + 1000))
    endless = "cel.bind(l, lists.range(2000), l.all(a, l.all(b, l.all(c, a + b + c >= 0))))"
    assert "limits.expression_seconds" in capped(steps(value(endless)))
    assert capped(twice(MIB // 2 - 1000)) == 1


def test_children_are_held_to_their_depth(capped):
    def chain(depth):
        calls = [steps({"type": "workflow", "workflow": f"child{n}"}) for n in range(depth)]
        return capped(calls[0], **{f"child{n}": text for n, text in enumerate([*calls[1:], steps(value("1"))])})

    assert chain(8) == 1
    assert "limits.child_depth" in chain(9)
    assert "limits.child_depth" in chain(300)


@pytest.mark.parametrize(("seconds", "status"), [(30, "succeeded"), (45, "running")])
def test_a_call_gives_a_handle_after_45_seconds(project, jump, seconds, status):
    project.workflow("job", steps({"type": "script", "run": f"touch began; {until_exists('go')}"}))
    reply = project.session.start_call("job")
    eventually((project.dir / "began").exists)
    jump(seconds, "monotonic")
    if status == "running":
        reply.result(30)
    else:
        project.call("workflow_status")  # the server has now seen the time
    project.write("go", "")
    assert reply.result(30)["status"] == status


@pytest.mark.parametrize(
    ("limits", "gone_at", "kept_at"),
    [
        ({}, 30 * DAY + HOUR, 30 * DAY - HOUR),
        ({"keep_bytes": 1}, DAY + HOUR, DAY - HOUR),
        ({"keep_bytes": 150_000}, 3 * DAY, 2 * DAY),
    ],
    ids=["too old", "no room but young", "room for one"],
)
def test_ended_runs_go_with_their_files_and_a_waiting_one_stays(project, jump, limits, gone_at, kept_at):
    project.configure(json.dumps({"limits": limits}))
    waiting = project.run(steps({"type": "ask", "message": "Still here?"}))["run"]
    gone = project.run(steps(zeros(100_000)))["run"]
    [folder] = project.home.rglob(gone)
    jump(gone_at - kept_at)
    kept = project.run(steps(zeros(100_000)))["run"]
    jump(kept_at)
    eventually(lambda: "error" in project.call("workflow_status", run=gone))
    eventually(lambda: not folder.exists())
    assert project.call("workflow_read", run=kept, expr="size(steps.s0.text)")["value"] == 100_000
    assert project.call("workflow_answer", run=waiting, answer="yes")["status"] == "succeeded"
