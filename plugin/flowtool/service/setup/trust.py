"""Seeing, giving and revoking what a person has allowed for good."""

import time
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from flowtool.errors import FlowError
from flowtool.runtime.powers.consent import describe_power
from flowtool.runtime.powers.permit import project_entries, server_trust
from flowtool.service.replies import Reply, moment
from flowtool.service.service import Service
from flowtool.values import listing


def untrusted_servers(service: Service) -> dict[str, str]:
    """What trusting each would store, and what it runs."""
    config = service.environment.refresh()
    trusts = (server_trust(config, name) for name in project_entries(config) if not service.may_start(name))
    projects = {trust: service.environment.secrets.redact(describe_power(trust, config)) for trust in trusts if trust}
    return projects | {
        _trust_in_project(name): f"your own server {name}, in this project's folder, whose code it may then load"
        for name in config.servers
        if _is_kept_outside(service, name)
    }


def folder_for_listing(service: Service, server: str) -> Path:
    """Where to start a server only to look at it. In the project, `python -m X` or `npx X` could load its X."""
    if not _is_kept_outside(service, server):
        return service.places.project
    folder = service.places.make_state() / "empty"
    with suppress(OSError):  # the server's start then fails, and names the folder
        folder.mkdir(exist_ok=True)
    return folder


def _is_kept_outside(service: Service, server: str) -> bool:
    config = service.environment.config
    entry = config.servers.get(server)
    if entry is None or entry.url or entry.disabled or server in config.project_servers:
        return False
    with suppress(FlowError):  # a journal that can't be read trusts nothing
        return _trust_in_project(server) not in service.runs.store.grants.for_definition()
    return True


def _trust_in_project(server: str) -> str:
    return f"server:{server}@project"


def trust_servers(service: Service, trusts: list[str]) -> None:
    store = service.runs.store
    with store.transaction(sync=True):
        for trust in trusts:
            store.grants.add(trust, time.time())


def trusted_servers(service: Service) -> list[str]:
    config, granted = service.environment.config, service.runs.store.grants.for_definition()
    return [*project_entries(config), *(name for name in config.servers if _trust_in_project(name) in granted)]


def grants(service: Service) -> Reply:
    config = service.environment.refresh()
    remembered = [
        {"power": _shown(power), "since": moment(since)} | ({"definition": definition[:8]} if definition else {})
        for power, definition, since in service.runs.store.grants.all()
    ]
    return {"grants": remembered, "policy": {"grant": config.grant, "deny": config.deny}}


def revoke(service: Service, pattern: str) -> list[str]:
    """By a power as it is listed, or a shell pattern over them."""
    store = service.runs.store
    with store.transaction(sync=True):
        stored = list(dict.fromkeys(power for power, *_ in store.grants.all()))
        chosen = [power for power in stored if _shown(power) == pattern]
        chosen = chosen or [power for power in stored if fnmatchcase(_shown(power), pattern)]
        for power in chosen:
            store.grants.remove(power)
    if not chosen and pattern != "*":
        raise FlowError("unknown_grant", f"`{pattern}` has not been granted. There are: {listing(map(_shown, stored))}")
    return list(map(_shown, chosen))


def _shown(power: str) -> str:
    return power.rpartition("@")[0] if power.startswith("server:") else power
