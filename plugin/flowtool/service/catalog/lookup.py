"""One entry in full, by its name."""

import asyncio
from collections.abc import Iterable
from pathlib import Path
from typing import get_args

from flowtool.errors import FlowError
from flowtool.language.text.issues import closest
from flowtool.language.text.source import tool_name
from flowtool.service.catalog.entry import Entry, Kind
from flowtool.service.catalog.files import file_detail, kept_version
from flowtool.service.catalog.inventory import Inventory
from flowtool.service.catalog.lists import server_tools, text_page
from flowtool.service.library import SUFFIXES
from flowtool.service.replies import Reply, room_beside
from flowtool.service.service import Service
from flowtool.values import as_text, clip, is_shallow, listing

_FILE_KINDS = ("workflow", "broken")


def servers_behind(name: str, servers: Iterable[str]) -> list[str]:
    """The only servers that need to be asked about this name."""
    return [server for server in servers if f"{_split_kind(name)[1]}.".startswith(f"{server}.")]


async def look_up(service: Service, inventory: Inventory, name: str, offset: int) -> Reply:
    found = await asyncio.to_thread(_named, inventory, name)
    if not found and "@" in name:
        workflow, _, version = _split_kind(name)[1].rpartition("@")
        return await kept_version(service, inventory, tool_name(workflow), version, offset)
    if not found:
        raise await asyncio.to_thread(_unknown, inventory, name)
    entry, *others = found
    head: Reply = {"kind": entry.kind, "name": entry.name}
    if others:
        head["also"] = [each.full_name for each in others]
    if entry.kind in _FILE_KINDS:
        return await file_detail(service, inventory, entry, head, offset)
    if entry.kind == "server":
        return head | server_tools(inventory, entry, offset)
    whole = inventory.masker.value({"description": entry.description} | entry.detail)
    if is_shallow(whole) and room_beside(head | whole) >= 0:
        return head | {key: value for key, value in whole.items() if value}
    return text_page(head, "json_text", as_text(whole), offset)


def _split_kind(name: str) -> tuple[str, str]:
    kind, colon, rest = name.partition(":")
    return (kind, rest) if colon and kind in get_args(Kind) else ("", name)


def _named(inventory: Inventory, full_name: str) -> list[Entry]:
    kind, name = _split_kind(full_name)
    entries = [each for each in inventory.entries if kind in ("", each.kind)]
    if exact := [each for each in entries if each.name == name]:
        return exact
    # A workflow also answers to its file.
    stem = tool_name(Path(name).stem if name.lower().endswith(SUFFIXES) else name)
    return [each for each in entries if each.kind in _FILE_KINDS and each.name == stem]


def _unknown(inventory: Inventory, full_name: str) -> FlowError:
    name = clip(_split_kind(full_name)[1], 200)
    for server in inventory.servers:
        if server.unavailable:
            return FlowError("server_unavailable", f"the tools of `{server.name}` are not known: {server.unavailable}")
    known = [*(each.name for each in inventory.entries if not each.hidden), *inventory.config.servers]
    hint = f"Did you mean `{guess}`? " if (guess := closest(name, known)) else ""
    tools = [tool.name for server in inventory.servers for tool in server.tools]
    rest = f"There are: {listing(tools, 30)}" if tools else "Give `query` to search; a tool's name is SERVER.TOOL"
    return FlowError("unknown_name", f"the catalog has no `{name}`. {hint}{rest}")
