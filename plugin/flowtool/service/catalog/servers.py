"""Asks the configured MCP servers for their tools, all at once."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from flowtool.errors import FlowError
from flowtool.service.service import Service
from flowtool.service.setup.trust import folder_for_listing
from flowtool.step import ToolInfo

_PATIENCE_SECONDS = 10
_GLANCE_SECONDS = 0.5
_UNTRUSTED = "it is the project's own, and starts only after `flowtool trust` or a person's consent"

_were_slow: WeakKeyDictionary[Service, set[str]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Server:
    name: str
    tools: Sequence[ToolInfo] = ()
    unavailable: str = ""
    """Why its tools are not known."""


async def survey(service: Service, names: Iterable[str], *, insist: bool) -> list[Server]:
    """A server that ran out of time gets only a glance from then on, unless the caller insists on it."""
    slow = _were_slow.setdefault(service, set())
    patience = min(_PATIENCE_SECONDS, service.environment.config.limits.call_seconds)

    async def ask(name: str) -> Server:
        try:
            if not service.may_start(name):
                return Server(name, unavailable=_UNTRUSTED)
            async with asyncio.timeout(_GLANCE_SECONDS if name in slow and not insist else patience):
                tools = await service.environment.tools.look_at(name, folder_for_listing(service, name))
        except TimeoutError:
            slow.add(name)
            return Server(name, unavailable=f"it has not listed its tools within {patience:g} s, and may be starting")
        except Exception as error:  # whatever it is, it costs this server alone
            return Server(name, unavailable=error.message if isinstance(error, FlowError) else repr(error))
        slow.discard(name)
        return Server(name, list(tools.values()))

    return await asyncio.gather(*map(ask, names))
