"""Adds flowtool to a host's list of servers."""

import os
import re
import sys
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from flowtool.errors import FlowError
from flowtool.runtime.variables import REFERENCE
from flowtool.service.hosts import files
from flowtool.service.hosts.known import hosts, is_flowtool
from flowtool.service.replies import Reply
from flowtool.service.service import Service
from flowtool.values import Json

# Codex passes a server little more than HOME and PATH. Without the first of these, it would use another state folder.
_PASSED_ON = (
    *("FLOWTOOL_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "SSH_AUTH_SOCK", "VIRTUAL_ENV", "SSL_CERT_FILE"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
)
_FOR_MODELS = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
    *("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
)
_LAUNCHER = re.compile(r"python[\d.]*|uvx?|pipx")
# A call may be asked to wait for a long run, or be held open by a person's dialog.
_CODEX_TIMEOUTS = {"startup_timeout_sec": 60, "tool_timeout_sec": 3600}


def install(service: Service, host_name: str) -> Reply:
    """Safe to repeat: it renews the paths, and keeps what the user has added to the entry."""
    host = hosts(service)[host_name]
    target = host.lists[0]
    servers = target.read()
    name = _name(service, servers, shared_by_projects=not target.is_projects)
    old = servers.get(name, {})
    if not isinstance(old, dict) or old.keys() & {"url", "httpUrl"}:
        raise FlowError("host_config", f"{target.file} has another kind of server named `{name}`: remove it first")
    changes = {key: value for key, value in _entry(service, host_name, old).items() if old.get(key) != value}
    if changes:
        files.set_keys(target.file, (*target.at, name), changes)
    status = "unchanged" if not changes else "updated" if old else "added"
    return {"host": host_name, "server": name, "file": str(target.file), "status": status, "next": host.next}


def _name(service: Service, servers: dict[str, Json], *, shared_by_projects: bool) -> str:
    """Of the entry to renew, or else a free one. An entry for another machine or project is not this one's."""
    project = service.places.project
    for name, entry in servers.items():
        if _starts_flowtool_here(entry) and is_flowtool("", entry) and _serves(entry, project, shared_by_projects):
            return name
    # In the project's own file, the usual name is the project's, though the project may have moved since.
    if not shared_by_projects and "flowtool" in servers:
        usual = servers["flowtool"]
        if not isinstance(usual, dict) or "command" not in usual or _starts_flowtool_here(usual):
            return "flowtool"
    short = f"flowtool-{service.places.state.name.rpartition('-')[0]}"
    return next((name for name in ("flowtool", short) if name not in servers), f"flowtool-{service.places.state.name}")


def _starts_flowtool_here(entry: Json) -> bool:
    program = Path(str(entry.get("command"))).name if isinstance(entry, dict) else ""
    return program == "flowtool" or (bool(_LAUNCHER.fullmatch(program)) and is_flowtool("", entry))


def _serves(entry: dict[str, Json], project: Path, shared_by_projects: bool) -> bool:
    words = [word for each in entry.get("args", []) for word in re.split(r"(?<=^--project)=", str(each))]
    named = next((folder for flag, folder in pairwise(words) if flag == "--project"), None)
    if shared_by_projects:
        return named == str(project)
    if named is None:
        return "cwd" not in entry and "--directory" not in words
    return os.path.realpath(project / named.replace("${workspaceFolder}", ".")) == os.path.realpath(project)


def _entry(service: Service, host: str, old: dict[str, Json]) -> dict[str, Json]:
    environ = service.environment.environ
    command, *arguments = _program()
    project = "${workspaceFolder}" if host in ("cursor", "vscode") else str(service.places.project)
    entry: dict[str, Json] = {"type": "stdio"} if host in ("claude-code", "cursor", "vscode") else {}
    entry |= {"command": command, "args": [*arguments, "serve", "--project", project]}

    env = {"FLOWTOOL_HOME": str(service.places.user)} if environ.get("FLOWTOOL_HOME") else {}
    if host == "claude-desktop":  # no shell starts it, so it has none of these
        env |= {name: environ[name] for name in ("PATH", "XDG_CONFIG_HOME", "XDG_STATE_HOME") if name in environ}
    if env:
        entry["env"] = (old["env"] if isinstance(old.get("env"), dict) else {}) | env
    if host == "codex":
        listed = old["env_vars"] if isinstance(old.get("env_vars"), list) else []
        entry["env_vars"] = [*listed, *(name for name in _variables(service) if name not in listed)]
        entry |= {key: seconds for key, seconds in _CODEX_TIMEOUTS.items() if key not in old}
    return entry


def _program() -> list[str]:
    """This very installation, as a host's PATH seldom has a virtual environment on it."""
    script = Path(sys.executable).with_name("flowtool")
    return [str(script)] if script.is_file() else [sys.executable, "-P", "-m", "flowtool"]


def _variables(service: Service) -> list[str]:
    """Those that flowtool reads, and those that the config and the workflows name."""
    named: set[str] = set()
    with suppress(FlowError):
        if service.environment.refresh().models:
            named.update(_FOR_MODELS)
    for path in (service.places.project_config, service.places.user_config):
        with suppress(FlowError):
            named.update(found["name"] for found in REFERENCE.finditer(files.read_text(path)))
    for names in secrets_used(service).values():
        named.update(names)
    return [*_PASSED_ON, *sorted(named - {*_PASSED_ON, "workspaceFolder"})]


def secrets_used(service: Service) -> dict[str, list[str]]:
    """By workflow."""
    used = {}
    for name, path in service.library.files().items():
        with suppress(FlowError):
            expressions = re.findall(r"\$\{\{\s*secrets\.(\w+)", service.library.source(name, Path(path)).text)
            used[name] = sorted(set(expressions))
    return used
