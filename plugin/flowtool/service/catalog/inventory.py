"""Everything in the catalog at one moment. Its text is masked before anything searches or shortens it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from flowtool.language.settings.config import Config
from flowtool.runtime.secrecy.masking import Masker
from flowtool.service.catalog.entry import Entry, Kind, parameters
from flowtool.service.catalog.language import language_entries
from flowtool.service.catalog.servers import Server
from flowtool.service.listing import Listed, with_tools
from flowtool.service.replies import Reply
from flowtool.step import ToolInfo
from flowtool.values import Json, cut

_NAME_BYTES = 300


@dataclass
class Inventory:
    workflows: Sequence[Listed]
    servers: Sequence[Server]
    config: Config
    masker: Masker

    @cached_property
    def entries(self) -> list[Entry]:
        """Where two have the same name, it means the first."""
        tools = (_tool(tool) for server in self.servers for tool in server.tools)
        return [*map(self._masked, [*self._files(), *map(_server, self.servers), *tools]), *language_entries()]

    def shown(self, kind: Kind) -> list[Entry]:
        return [each for each in self.entries if each.kind == kind and not each.hidden]

    def name_of(self, entry: Entry) -> str:
        """The shortest name that finds it."""
        return entry.name if self._owners[entry.name] is entry else entry.full_name

    def brief(self, entry: Entry, size: int) -> Reply:
        """For a list, with each text in at most `size` bytes."""
        texts = {"reason" if entry.kind == "broken" else "description": entry.description, **entry.usage}
        shortened = {key: cut(" ".join(text.split()), size) for key, text in texts.items() if text}
        return {"name": cut(self.name_of(entry), _NAME_BYTES), **shortened}

    @cached_property
    def _owners(self) -> dict[str, Entry]:
        return {each.name: each for each in reversed(self.entries)}

    def _files(self) -> Iterator[Entry]:
        tools = {each.name for each in with_tools(self.workflows, self.config.limits)}
        for each in self.workflows:
            if each.issues:
                reasons = " ".join(issue.message for issue in each.issues[:10])
                yield Entry(
                    "broken", each.name or each.file, str(each.issues[0]), words=f"invalid workflow file {reasons}"
                )
                continue
            usage = {"inputs": _parameters(each.input_schema)}
            if each.name not in tools:
                usage["call_with"] = "workflow_start" if each.expose else "a saved workflow or the CLI"
            yield Entry(
                "workflow", each.name, each.description, usage, _words(each.input_schema), hidden=not each.expose
            )

    def _masked(self, entry: Entry) -> Entry:
        if not self.masker.secrets:
            return entry
        mask = self.masker.text
        usage = {key: mask(text) for key, text in entry.usage.items()}
        return replace(entry, description=mask(entry.description), usage=usage, words=mask(entry.words))


def _server(server: Server) -> Entry:
    if server.unavailable:
        return Entry("server", server.name, "", {"unavailable": server.unavailable}, "MCP")
    names = ", ".join(tool.name.removeprefix(f"{server.name}.") for tool in server.tools)
    return Entry("server", server.name, "", {"tools": names}, "MCP")


def _tool(tool: ToolInfo) -> Entry:
    detail = {"input_schema": tool.input_schema, "output_schema": tool.output_schema, "idempotent": tool.idempotent}
    usage = {"args": _parameters(tool.input_schema)}
    stated = {key: value for key, value in detail.items() if value}
    return Entry("tool", tool.name, tool.description, usage, _words(tool.input_schema), stated)


def _properties(schema: Json) -> dict[str, Json]:
    """A server's schema may hold anything."""
    properties = schema.get("properties") if isinstance(schema, dict) else None
    return properties if isinstance(properties, dict) else {}


def _parameters(schema: Json) -> str:
    required = schema.get("required") if isinstance(schema, dict) else None
    return parameters((name, isinstance(required, list) and name in required) for name in _properties(schema))


def _words(schema: Json) -> str:
    described = _properties(schema).items()
    return " ".join(
        f"{name} {each.get('description', '') if isinstance(each, dict) else ''}" for name, each in described
    )
