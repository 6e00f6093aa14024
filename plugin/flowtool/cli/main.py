"""The entry point: runs one command, and turns whatever goes wrong into a message and an exit code."""

import gc
import os
import sys
from argparse import Namespace
from importlib import import_module

from flowtool.cli.arguments import parser


def main() -> None:
    arguments = parser().parse_args()
    # Parsed outputs are millions of objects with no cycles, which the default threshold would scan again and again.
    gc.set_threshold(200_000, 20, 50)
    # Beside a thread that computes, the event loop waits this long after each read, write and query.
    sys.setswitchinterval(0.001)
    try:
        import asyncio

        code = asyncio.run(_run(arguments))
        sys.stdout.flush()
    except KeyboardInterrupt:
        code = 130
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        code = 0
    gc.freeze()  # or Python would spend a sixth of a short command's time taking its modules apart
    sys.exit(code)


async def _run(arguments: Namespace) -> int:
    import logging

    from flowtool.cli.printing import print_refusal
    from flowtool.service.replies import refusal
    from flowtool.service.service import Service

    logging.basicConfig(format="flowtool: %(message)s", level=logging.CRITICAL)
    logging.getLogger("flowtool").setLevel(logging.DEBUG if os.environ.get("FLOWTOOL_DEBUG") else logging.WARNING)
    module, _, function = arguments.function.partition(":")
    service = None
    try:
        service = Service(arguments.project)
        code: int = await getattr(import_module(f"flowtool.cli.{module}"), function)(service, arguments)
        return code
    except BrokenPipeError:
        raise
    except Exception as error:
        return print_refusal(service.refusal(error) if service else refusal(error), arguments)
    finally:
        if service:
            await service.close()
