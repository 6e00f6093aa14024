"""The entry point: runs one command, and turns whatever goes wrong into a message and an exit code."""

import gc
import os
import sys
from argparse import Namespace
from importlib import import_module
from io import TextIOWrapper

from flowtool.cli.arguments import parser
from flowtool.errors import FlowError

_PATHS = ("project", "files", "names")


def main() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed by whoever started this
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    arguments = parser().parse_args()
    # Parsed outputs are millions of objects with no cycles, which the default threshold would scan again and again.
    gc.set_threshold(200_000, 20, 50)
    # Beside a thread that computes, the event loop waits this long after each read, write and query.
    sys.setswitchinterval(0.001)
    try:
        import asyncio

        code = asyncio.run(_run(arguments))
    except KeyboardInterrupt:
        code = 130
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
        _require_utf8(arguments)
        code: int = await getattr(import_module(f"flowtool.cli.{module}"), function)(service, arguments)
        return code
    except Exception as error:
        return print_refusal(service.refusal(error) if service else refusal(error), arguments)
    finally:
        if service:
            await service.close()


def _require_utf8(arguments: Namespace) -> None:
    """Only a path may hold other bytes."""
    values = [value for name, value in vars(arguments).items() if name not in _PATHS]
    for word in (each for value in values for each in (value if isinstance(value, list) else [value])):
        try:
            str(word).encode()
        except UnicodeEncodeError:
            name = word.partition("=")[0].encode(errors="replace").decode()  # an input's value may be a secret
            raise FlowError("bad_arguments", f"the argument `{name[:80]}` is not UTF-8") from None
