"""Brings the hosts' MCP servers into flowtool's config."""

from dataclasses import dataclass, field
from pathlib import Path

from flowtool.errors import FlowError
from flowtool.runtime.variables import REFERENCE
from flowtool.service.hosts import files
from flowtool.service.hosts.config import add_servers
from flowtool.service.hosts.entries import Rewriter
from flowtool.service.hosts.known import ServerList, hosts, is_flowtool
from flowtool.service.service import Service
from flowtool.values import Json, encode, listing

_TOOL_FILTERS = ("disabledTools", "disabled_tools", "enabled_tools", "excludeTools", "includeTools")


@dataclass(frozen=True)
class Offer:
    name: str
    host: str
    entry: dict[str, Json]
    secrets: dict[str, str]
    config: Path
    """A project's server stays the project's, where it needs trust; the user's own stay out of the project."""
    notes: list[str]


@dataclass
class Found:
    offers: dict[str, Offer] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)


def find_servers(service: Service) -> Found:
    """Those that the config lacks. Of two with one name, a project's wins."""
    found, known = Found(), service.environment.refresh().servers
    variables = service.environment.secrets.variables()
    lists = [(key, host, each) for key, host in hosts(service).items() for each in host.lists]
    for key, host, source in sorted(lists, key=lambda each: not each[2].is_projects):
        config = service.places.project_config if source.is_projects else service.places.user_config
        for name, written in _read(source, found).items():
            if name in known or name in found.offers or not isinstance(written, dict) or is_flowtool(name, written):
                continue
            rewriter = Rewriter(name, key, variables)
            try:
                entry = rewriter.rewrite(written)
            except FlowError as error:
                found.skipped.append(f"{name}, of {host.title}: {error.message}")
                continue
            if not entry.get("disabled"):
                variables = variables | rewriter.secrets
                notes = _notes(service, written, entry, set(variables))
                found.offers[name] = Offer(name, host.title, entry, rewriter.secrets, config, notes)
    return found


def import_servers(service: Service, offers: list[Offer]) -> None:
    _keep_secrets(service, {name: value for offer in offers for name, value in offer.secrets.items()})
    for config in {offer.config for offer in offers}:
        entries = {offer.name: offer.entry for offer in offers if offer.config == config}
        add_servers(config, entries, private=config == service.places.user_config)


def _read(source: ServerList, found: Found) -> dict[str, Json]:
    try:
        return source.read()
    except FlowError as error:
        if error.message not in found.skipped:
            found.skipped.append(error.message)
        return {}


def _notes(service: Service, written: dict[str, Json], entry: dict[str, Json], variables: set[str]) -> list[str]:
    needed = {found["name"] for found in REFERENCE.finditer(encode(entry).decode()) if found["default"] is None}
    notes = []
    if missing := sorted(needed - variables - {"workspaceFolder"}):
        notes.append(f"set {listing(missing)} in the environment or in {service.places.secrets_file}")
    if any(written.get(key) for key in _TOOL_FILTERS):
        notes.append("the host's tool filter does not apply here: use policy.deny")
    return notes


def _keep_secrets(service: Service, secrets: dict[str, str]) -> None:
    path = service.places.secrets_file
    lines = [
        "{}='{}'\n".format(name, value.replace("\\", "\\\\").replace("'", "\\'"))
        for name, value in secrets.items()
        if name not in service.environment.secrets
    ]
    if lines:
        old = files.read_text(path)
        files.write_text(path, old + "\n" * bool(old and not old.endswith("\n")) + "".join(lines), private=True)
