"""The replies that list entries: the overview, and the results of a search."""

from collections.abc import Sequence

from flowtool.service.catalog.entry import Entry, Kind
from flowtool.service.catalog.inventory import Inventory
from flowtool.service.catalog.search import ranked
from flowtool.service.replies import Reply, fitting, fitting_text, room_beside
from flowtool.values import cut

_RESULTS = 8
_TEXT_BYTES = 160
_SIDE_BYTES = 2500


def overview(inventory: Inventory, offset: int) -> Reply:
    reply: Reply = {}
    if not offset:
        reply |= _beside(inventory, "broken", inventory.shown("broken"))
        reply |= _beside(inventory, "servers", inventory.shown("server"))
        reply["step_types"], reply["topics"] = _names(inventory, "step"), _names(inventory, "topic")
        reply["next"] = "Give query to search all of these, keys and functions too, or name for one in full."
    workflows = inventory.shown("workflow")
    briefs = (inventory.brief(each, _TEXT_BYTES) for each in workflows[offset:])
    return _page("workflows", fitting(briefs, room_beside(reply)), offset, len(workflows)) | reply


def results(inventory: Inventory, query: str, offset: int) -> Reply:
    found = ranked([each for each in inventory.entries if not each.hidden], query)
    reply = _beside(
        inventory, "not_searched", [each for each in inventory.shown("server") if "unavailable" in each.usage]
    )
    if not found:
        reply["next"] = "Try other words, or no query for an overview."
    briefs = ({"kind": each.kind, **inventory.brief(each, _TEXT_BYTES)} for each in found[offset : offset + _RESULTS])
    return _page("results", fitting(briefs, room_beside(reply)), offset, len(found)) | reply


def server_tools(inventory: Inventory, server: Entry, offset: int) -> Reply:
    if "unavailable" in server.usage:
        return {"unavailable": cut(server.usage["unavailable"], _SIDE_BYTES)}
    names = {tool.name for each in inventory.servers if each.name == server.name for tool in each.tools}
    tools = [each for each in inventory.shown("tool") if each.name in names]
    briefs = (inventory.brief(each, _TEXT_BYTES) for each in tools[offset:])
    return _page("tools", fitting(briefs, room_beside({})), offset, len(tools))


def text_page(head: Reply, key: str, text: str, offset: int) -> Reply:
    """`head`, and as much of the text as fits beside it."""
    return head | _page(key, fitting_text(text, offset, room_beside(head)), offset, len(text))


def _page(key: str, part: Sequence[object], offset: int, total: int) -> Reply:
    """`part` is the items, or the characters, from `offset` on."""
    end = offset + len(part)
    return {key: part} | ({"total": total, "next_offset": end} if end < total else {})


def _names(inventory: Inventory, kind: Kind) -> list[str]:
    return fitting(map(inventory.name_of, inventory.shown(kind)), _SIDE_BYTES // 2)


def _beside(inventory: Inventory, key: str, entries: Sequence[Entry]) -> Reply:
    """A list that is not paged, and must leave room for the one that is."""
    shown = fitting((inventory.brief(each, 2 * _TEXT_BYTES) for each in entries), _SIDE_BYTES)
    fields = {key: shown, f"more_{key}": len(entries) - len(shown)}
    return {name: value for name, value in fields.items() if value}
