"""The commands that describe things: `catalog`, `graph` and `schema`."""

from argparse import Namespace
from collections.abc import Iterator

from msgspec import to_builtins

from flowtool.cli.printing import BAD_CALL, DONE, say, say_problems, show, show_json, show_value, table
from flowtool.service.catalog import catalog as read_catalog
from flowtool.service.graph import graph_of, mermaid
from flowtool.service.reference.editor import editor_schema
from flowtool.service.replies import Reply, is_failure
from flowtool.service.service import Service
from flowtool.values import Json, as_text, readable

_SAID_APART = ("issues", "more_issues", "warnings", "more_warnings", "next", "next_offset", "total")


async def schema(service: Service, arguments: Namespace) -> int:
    (show_json if arguments.json else show_value)(editor_schema())
    return DONE


async def graph(service: Service, arguments: Namespace) -> int:
    drawn = graph_of(await service.workflow(arguments.name), service.environment.secrets.redact)
    if arguments.json:
        show_json({**to_builtins(drawn), "mermaid": mermaid(drawn)})
    else:
        show(mermaid(drawn))
    return DONE


async def catalog(service: Service, arguments: Namespace) -> int:
    reply = await read_catalog(service, arguments.query, arguments.name, arguments.offset)
    if arguments.json:
        show_json(reply)
    else:
        show("\n".join(_field(key, value) for key, value in reply.items() if key not in _SAID_APART))
        say_problems(reply)
        if "next_offset" in reply:
            say(f"There is more: add --offset {reply['next_offset']}")
    return BAD_CALL if is_failure(reply) else DONE


def _field(key: str, value: Json) -> str:
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        text = ("\n" if any(" " in each for each in value) else ", ").join(value) or "none"
    elif isinstance(value, list):
        return f"{key}:\n{_table(value)}"
    else:
        text = readable(value)
    return f"{key}:\n{text}" if "\n" in text else f"{key}: {text}"


def _table(items: list[Reply]) -> str:
    rows = list(_rows(items, ""))
    columns = sorted(dict.fromkeys(key for row in rows for key in row), key=lambda key: key == "rest")
    return table([["", *(row.get(column, "") for column in columns)] for row in rows])


def _rows(items: list[Reply], prefix: str) -> Iterator[dict[str, str]]:
    """A key's own keys follow it, by their dotted names."""
    for item in items:
        rest = dict(item)
        row: dict[str, str] = {key: as_text(rest.pop(key)) for key in ("kind", "name", "type") if key in rest}
        inner = rest.pop("keys") if isinstance(rest.get("keys"), list) else []
        description = rest.pop("description", "")
        notes = "; ".join(key if value is True else f"{key}: {as_text(value)}" for key, value in rest.items())
        row["rest"] = f"{description} ({notes})" if description and notes else description or notes
        if "name" in row:
            row["name"] = prefix + row["name"]
        yield row
        yield from _rows(inner, f"{row.get('name')}.")
