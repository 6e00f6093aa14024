"""Measures flowtool against a bare MCP server and two other workflow servers."""

import argparse
import asyncio
import sys
import tempfile
from pathlib import Path

from platformdirs import user_cache_path

from bench import peers
from bench.contestants import CONTESTANTS
from bench.jobs import JOBS, write_rows
from bench.measure import measure
from bench.table import results_table

_OTHERS = """The other benches run by name: `scripts/bench wide` (every step type, tool and command, and large sizes),
`tokens` (what passes through the calling model), `waits` and `console`."""


def parse_options():
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__, epilog=_OTHERS)
    for option, names in {"--jobs": [job.name for job in JOBS], "--contestants": list(CONTESTANTS)}.items():
        parser.add_argument(option, nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names))
    parser.add_argument("--rounds", type=int, default=9, help="how many are counted (default: %(default)s)")
    parser.add_argument("--peer-python", default="python3.12", help="installs the peers (default: %(default)s)")
    parser.add_argument(
        "--cache", type=Path, default=user_cache_path("flowtool-bench"), help="where the peers are installed"
    )
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def prepare(options, scratch):
    rows = scratch / "rows.json"
    if "filter" in options.jobs:
        write_rows(rows)
    for name, kind in CONTESTANTS.items():
        if name in options.contestants:
            programs = Path(sys.executable).parent
            if kind.requirements:
                programs = peers.install(kind.requirements, options.cache.resolve(), options.peer_python)
            yield kind(scratch / name, programs, rows)


def main():
    options = parse_options()
    jobs = [job for job in JOBS if job.name in options.jobs]
    options.cache.mkdir(parents=True, exist_ok=True)
    # Not the system's temporary folder: that is often in memory, where syncing a journal costs nothing.
    with tempfile.TemporaryDirectory(prefix="run-", dir=options.cache.resolve()) as scratch:
        contestants = list(prepare(options, Path(scratch)))
        try:
            medians = asyncio.run(measure(jobs, contestants, options.rounds))
        except Exception as error:
            for log in Path(scratch).glob("*/stderr.log"):
                print(f"--- {log.parent.name} last wrote:\n{log.read_text()[-1000:]}", file=sys.stderr)
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            raise error from None
    print(results_table(jobs, contestants, medians))


if __name__ == "__main__":
    main()
