"""Each limit holds exactly, and input far past it is refused by a server with little memory and CPU time."""

import json
import resource

import psutil
import pytest

from support.project import Project
from support.wire import Wire

MIB = 2**20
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


def test_an_expression_is_held_to_its_size_and_its_time(capped):
    assert "limits.expression_bytes" in capped(steps(value("size(lists.range(1000000000000))")))
    endless = "cel.bind(l, lists.range(2000), l.all(a, l.all(b, l.all(c, a + b + c >= 0))))"
    assert "limits.expression_seconds" in capped(steps(value(endless)))
    assert capped(steps(value("size(lists.range(10000))"))) == 1


def test_children_are_held_to_their_depth(capped):
    def chain(depth):
        calls = [steps({"type": "workflow", "workflow": f"child{n}"}) for n in range(depth)]
        return capped(calls[0], **{f"child{n}": text for n, text in enumerate([*calls[1:], steps(value("1"))])})

    assert chain(8) == 1
    assert "limits.child_depth" in chain(9)
    assert "limits.child_depth" in chain(300)
