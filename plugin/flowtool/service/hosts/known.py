"""Where each host keeps its MCP servers."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from flowtool.service.hosts.files import read_document
from flowtool.service.service import Service
from flowtool.values import Json

_SERVES_FLOWTOOL = re.compile(r"(^|[\s/])flowtool(@\S*)?\s(.*\s)?serve(\s|$)")


@dataclass(frozen=True)
class ServerList:
    file: Path
    at: tuple[str, ...]
    """The keys that lead to it."""
    is_projects: bool = False
    """It lies in the project: anyone may have written it, and others may read it."""

    def read(self) -> dict[str, Json]:
        found: Json = read_document(self.file)
        for key in self.at:
            found = found.get(key) if isinstance(found, dict) else None
        return found if isinstance(found, dict) else {}


@dataclass(frozen=True)
class Host:
    title: str
    lists: list[ServerList]
    """flowtool goes into the first."""
    next: str
    """What is left to do after `install`."""


def hosts(service: Service) -> dict[str, Host]:
    project, environ = service.places.project, service.environment.environ
    home = Path(environ.get("HOME") or Path.home())
    apps = Path(environ.get("XDG_CONFIG_HOME") or home / ".config")
    if sys.platform == "darwin":
        apps = home / "Library/Application Support"
    claude = Path(environ.get("CLAUDE_CONFIG_DIR") or home) / ".claude.json"
    codex = Path(environ.get("CODEX_HOME") or home / ".codex") / "config.toml"

    def both(in_project: str, users: Path, key: str = "mcpServers") -> list[ServerList]:
        return [ServerList(project / in_project, (key,), is_projects=True), ServerList(users, (key,))]

    return {
        "claude-code": Host(
            "Claude Code",
            [*both(".mcp.json", claude), ServerList(claude, ("projects", str(project), "mcpServers"))],
            "Start `claude` in the project, and approve the server when it asks.",
        ),
        "codex": Host(
            "Codex",
            both(".codex/config.toml", codex, "mcp_servers"),
            "Start `codex` in the project, and trust the project when it asks: until then it ignores this file.",
        ),
        "cursor": Host(
            "Cursor",
            both(".cursor/mcp.json", home / ".cursor/mcp.json"),
            "Open the project in Cursor, and switch the server on in its MCP settings.",
        ),
        "vscode": Host(
            "VS Code",
            both(".vscode/mcp.json", apps / "Code/User/mcp.json", "servers"),
            "Open the project in VS Code, and trust the server when it asks.",
        ),
        "gemini": Host(
            "Gemini CLI",
            both(".gemini/settings.json", home / ".gemini/settings.json"),
            "Start `gemini` in the project, and trust the folder if it asks.",
        ),
        "claude-desktop": Host(
            "Claude Desktop",
            [ServerList(apps / "Claude/claude_desktop_config.json", ("mcpServers",))],
            "Quit Claude Desktop and start it again.",
        ),
    }


def is_flowtool(name: str, entry: Json) -> bool:
    if name == "flowtool":
        return True
    if not isinstance(entry, dict) or not isinstance(arguments := entry.get("args", []), list):
        return False
    return bool(_SERVES_FLOWTOOL.search(" ".join(map(str, [entry.get("command"), *arguments]))))
