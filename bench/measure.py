"""Times the jobs. Contestants take turns within each round, so that a busy moment hits them alike."""

import sys
from collections import defaultdict
from contextlib import AsyncExitStack
from statistics import median
from time import perf_counter

from bench.jobs import FIRST_START, MEMORY, START
from bench.serving import serve

# A quick job is repeated within its round, as one call says little and always finds the caches cold.
_REPEATS = {"step": 20}


class WrongAnswer(Exception):
    pass


async def measure(jobs, contestants, rounds):
    """The median for each (job, contestant name). A round before the counted ones warms everything up."""
    samples = defaultdict(list)
    for job in jobs:
        if job in (FIRST_START, START):
            for number, contestant in _turns(job, contestants, rounds):
                home = contestant.home.with_name(f"home-{number}") if job is FIRST_START else contestant.home
                async with serve(contestant, home) as served:
                    samples[job, contestant.name] += [served.start_ms] if number else []

    if calls := [job for job in jobs if job.answer is not None]:
        async with AsyncExitStack() as stack:
            servers = {each: await stack.enter_async_context(serve(each, each.home)) for each in contestants}
            for job in calls:
                able = [each for each in contestants if job.name in each.calls]
                for number, contestant in _turns(job, able, rounds):
                    client = servers[contestant].client
                    times = [await _time(job, contestant, client) for _ in range(_REPEATS.get(job.name, 1))]
                    samples[job, contestant.name] += times if number else []
            for contestant, served in servers.items():
                if peak := served.peak_mb():
                    samples[MEMORY, contestant.name].append(peak)
    return {key: median(values) for key, values in samples.items()}


def _turns(job, contestants, rounds):
    print(f"Measuring: {job.title}", file=sys.stderr)
    for number in range(rounds + 1):
        for offset in range(len(contestants)):
            yield number, contestants[(number + offset) % len(contestants)]


async def _time(job, contestant, client):
    began = perf_counter()
    reply = await client.call_tool(*contestant.calls[job.name])
    elapsed = (perf_counter() - began) * 1000
    try:
        right = not reply.is_error and contestant.answer(reply) == job.answer
    except (KeyError, TypeError, ValueError):
        right = False
    if not right:
        said = reply.structured_content or reply.content
        raise WrongAnswer(f"{contestant.name} should give {job.answer} for '{job.name}', not {str(said)[:2000]}")
    return elapsed
