"""Looks for what would stop a project from working, and says what to do about it."""

import os
import shlex
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from flowtool.errors import FlowError
from flowtool.language.registry import step_type, type_names
from flowtool.language.text.issues import Invalid, Issue
from flowtool.service.catalog.servers import survey
from flowtool.service.hosts.installing import secrets_used
from flowtool.service.hosts.known import hosts, is_flowtool
from flowtool.service.service import Service
from flowtool.values import cut, listing

_LITTLE_SPACE = 200 * 2**20
_OVERDUE_SECONDS = 60


@dataclass(frozen=True)
class Finding:
    subject: str
    status: Literal["ok", "warning", "problem"]
    message: str
    fix: str = ""


async def examine(service: Service) -> list[Finding]:
    """Calls no model, and starts none of the project's servers unless they are trusted."""
    try:
        service.environment.refresh()
    except Invalid as invalid:
        findings = [_broken("config", issue, "correct it, and run this again") for issue in invalid.issues]
    else:
        findings = [*_config(service), *_workflows(service), *await _servers(service), *_models(service)]
        findings += await _engine(service)
    findings += [*_state(service), *_hosts(service)]
    redact = service.environment.secrets.redact
    return [Finding(each.subject, each.status, cut(redact(each.message), 2000), each.fix) for each in findings]


def _broken(subject: str, issue: Issue, fix: str) -> Finding:
    return Finding(subject, "problem", f"{issue.file}:{issue.line}: {issue.message}", fix)


def _config(service: Service) -> Iterator[Finding]:
    places, notify = service.places, service.environment.config.notify
    files = [places.show(path) for path in (places.project_config, places.user_config) if path.exists()]
    yield Finding("config", "ok", ", ".join(files) or f"none, which is fine; yours would be {places.user_config}")
    if notify and notify not in service.library.files():
        yield Finding("config", "problem", f"`notify` names `{notify}`, which is no workflow here", "add or rename it")
    if places.secrets_file.exists() and places.secrets_file.stat().st_mode & 0o077:
        fix = f"chmod 600 {shlex.quote(str(places.secrets_file))}"
        yield Finding("secrets", "warning", f"other users can read {places.secrets_file}", fix)


def _workflows(service: Service) -> Iterator[Finding]:
    listed = service.listing.workflows()
    if usable := [each.name for each in listed if not each.issues]:
        yield Finding("workflows", "ok", listing(usable, 8))
    if not listed:
        yield Finding("workflows", "warning", "there are none", "flowtool init")
    for each in listed:
        if each.issues:
            yield _broken("workflows", each.issues[0], f"flowtool check {shlex.quote(each.file)}")
    for workflow, names in secrets_used(service).items():
        if missing := [name for name in names if name not in service.environment.secrets]:
            fix = f"set it in the environment or in {service.places.secrets_file}"
            yield Finding("secrets", "warning", f"{workflow} uses {listing(missing)}, which is not set", fix)


async def _servers(service: Service) -> list[Finding]:
    entries, findings = service.environment.config.servers, []
    for server in await survey(service, [name for name in entries if not entries[name].disabled], insist=True):
        subject = f"server {server.name}"
        if not server.unavailable:
            findings.append(Finding(subject, "ok", f"{len(server.tools)} tool{'s' * (len(server.tools) != 1)}"))
        elif not _may_start(service, server.name):
            findings.append(Finding(subject, "warning", "not started, as it is the project's own", "flowtool trust"))
        else:
            is_own = server.name in service.environment.config.project_servers
            file = service.places.show(service.places.project_config if is_own else service.places.user_config)
            fix = "" if "flowtool login" in server.unavailable else f"check its entry in {file}"
            findings.append(Finding(subject, "problem", server.unavailable, fix))
    return findings


def _may_start(service: Service, server: str) -> bool:
    with suppress(FlowError):  # a broken journal has its own finding
        return service.may_start(server)
    return False


def _models(service: Service) -> Iterator[Finding]:
    diagnoses = []
    for name in type_names():
        try:
            if diagnose := getattr(step_type(name), "diagnose", None):
                diagnoses.append(diagnose)
        except FlowError as error:
            yield Finding("step types", "problem", error.message, "install its package again, or remove it")
    variables = service.environment.secrets.variables()
    for name, entry in service.environment.config.models.items():
        if problem := next(filter(None, (diagnose(entry, variables) for diagnose in diagnoses)), None):
            yield Finding(f"model {name}", "problem", problem)
        else:
            yield Finding(f"model {name}", "ok", "set up; it was not called")


async def _engine(service: Service) -> list[Finding]:
    if (engine := service.environment.config.engine) is None:
        return []
    try:
        await service.runs.runner.fetch_all()
    except FlowError as error:
        return [Finding("engine", "problem", error.message, "start it, or correct `engine` in the user's config")]
    return [Finding("engine", "ok", f"Temporal at {engine.temporal.address}, with artifacts in {engine.artifacts}")]


def _state(service: Service) -> Iterator[Finding]:
    elsewhere = "set FLOWTOOL_HOME to a folder that you can write"
    try:
        state = service.places.make_state()
    except FlowError as error:
        yield Finding("state", "problem", error.message, elsewhere)
        return
    if not os.access(state, os.W_OK):
        yield Finding("state", "problem", f"{state} can't be written", elsewhere)
        return
    if state.stat().st_mode & 0o077:
        yield Finding("state", "warning", f"other users can read {state}", f"chmod 700 {shlex.quote(str(state))}")
    if (free := shutil.disk_usage(state).free) < _LITTLE_SPACE:
        yield Finding("state", "warning", f"only {free // 2**20} MiB are free for {state}", "free some space")
    try:
        yield from _journal(service) if (state / "journal.db").exists() else ()
    except FlowError as error:
        fix = f"restore it, or move {state} away to start with no runs, grants or schedules"
        yield Finding("state", "problem", error.message, "" if "upgrade" in error.message else fix)
    else:
        yield Finding("state", "ok", str(state))


def _journal(service: Service) -> Iterator[Finding]:
    store = service.runs.store
    if (damage := store.database.value("PRAGMA quick_check(1)")) != "ok":
        raise FlowError("storage", f"the journal {store.database.path} is damaged: {damage}")
    running = store.runs.newest(None, "running", 0, 1000)
    stalled = [run.id for run in running if run.owner and not store.owners.is_alive(run.owner)]
    stalled += [run for run, due in store.runs.soonest_due(1000) if due < time.time() - _OVERDUE_SECONDS]
    if stalled:
        yield Finding("runs", "warning", f"nothing is carrying on {listing(stalled, 5)}", "flowtool worker")
    if waiting := [run.id for run in store.runs.newest(None, "waiting", 0, 1000)]:
        yield Finding("runs", "ok", f"waiting for an answer: {listing(waiting, 5)}")


def _hosts(service: Service) -> Iterator[Finding]:
    path, findings = service.environment.environ.get("PATH"), []
    for key, host in hosts(service).items():
        try:
            entries = [entry for name, entry in host.lists[0].read().items() if is_flowtool(name, entry)]
        except FlowError as error:
            findings.append(Finding(host.title, "warning", error.message, "correct that file"))
            continue
        for command in {str(entry["command"]) for entry in entries if isinstance(entry, dict) and "command" in entry}:
            if "${" in command or shutil.which(command, path=path):
                findings.append(Finding(host.title, "ok", service.places.show(host.lists[0].file)))
            else:
                problem = f"it starts {command}, which is not there"
                findings.append(Finding(host.title, "problem", problem, f"flowtool install {key}"))
    yield from findings or [Finding("hosts", "ok", "`flowtool install HOST` has not been run for this project")]
