"""Single mistakes, made at random in the examples. `pytest -s` prints the score and the misses."""

import asyncio
from collections import Counter
from random import Random

from flowtool.service.service import Service
from support.checking import assert_repairs_hold, check, parsed
from support.mutations import dump, mutants
from support.project import REPOSITORY

EXAMPLES = {
    path.stem: path.read_text()
    for path in sorted((REPOSITORY / "workflows").glob("*.yaml"))
    if not path.name.endswith(".test.yaml")
}


async def git_tools(project):
    project.configure("mcp_servers: {git: {command: mcp-server-git}}")
    service = Service(project.dir, project.env)
    try:
        service.environment.refresh()
        return await service.environment.tools.list_tools("git")
    finally:
        await service.close()


def test_nearly_every_single_mistake_is_caught_on_its_line_and_every_repair_holds(project):
    # Nothing is known of the memory server's tools, as of any server that can't be reached.
    surroundings = {
        "children": EXAMPLES,
        "tools": {"git": asyncio.run(git_tools(project)), "memory": None, "browser": None},
    }
    random, made, missed, repairs = Random(4), Counter(), Counter(), 0
    for text in EXAMPLES.values():
        assert check(text, **surroundings) == check(dump(parsed(text)), **surroundings) == []
        for mutant in mutants(parsed(text), random, each=2):
            issues = check(mutant.text, **surroundings)
            made[mutant.kind] += 1
            if not any(issue.line in mutant.lines and not issue.warning for issue in issues):
                missed[mutant.kind] += 1
            assert_repairs_hold(mutant.text, issues, **surroundings)
            repairs += any(issue.repair for issue in issues)
    print(f"{made.total()} mistakes of {len(made)} kinds, {repairs} with a repair; missed: {dict(missed)}")
    assert made.total() >= 200
    assert len(made) >= 25
    assert missed.total() <= 0.05 * made.total(), missed
    assert repairs >= 0.4 * made.total()
