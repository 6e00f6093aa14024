"""Before any step of a composed workflow: are its powers granted, and if not, does a person consent?"""

import shlex
import time
from collections.abc import Iterable

from flowtool.engine.operations import Authorize
from flowtool.errors import FlowError
from flowtool.language.settings.config import Config
from flowtool.runtime.environment import Environment
from flowtool.runtime.execution.executor import Executor
from flowtool.runtime.execution.replay import Replay
from flowtool.runtime.powers.permit import Permit, project_entries, server_trust, servers_behind
from flowtool.runtime.records import Asked, Mandate, Output, Record
from flowtool.step import ModelEntry
from flowtool.values import decode, encode

_FOR_THIS_DEFINITION_ALONE = ("script", "secret", "save", "step")
_ANSWER = {
    "type": "object",
    "properties": {
        "approved": {"type": "boolean"},
        "remember": {"type": "boolean", "description": "Don't ask again for these powers in this project"},
    },
    "required": ["approved"],
    "additionalProperties": False,
}


def missing_powers(powers: Iterable[str], granted: list[str], environment: Environment) -> list[str]:
    """Those that need a person's consent, with the project's servers that they would start."""
    permit, config = Permit(environment, granted), environment.config
    missing = []
    for power in powers:
        if denial := permit.denial(power):
            raise FlowError("denied", denial)
        missing += [] if permit.holds(power) else [power]
    trusts = (server_trust(config, server) for server in servers_behind(powers, config))
    return missing + [trust for trust in trusts if trust and trust not in granted]


def describe_power(power: str, config: Config) -> str:
    kind, _, target = power.partition(":")
    entry = project_entries(config).get(target.rpartition("@")[0]) if kind == "server" else None
    if entry is None:
        return {"script": "script (any program)"}.get(power, power)
    if isinstance(entry, ModelEntry):
        return f"the project's {target.rpartition('@')[0]}: {entry.model_dump_json(exclude_defaults=True)}"
    variables = [f"{name}={value}" for name, value in (entry.env | entry.headers).items()]
    if entry.oauth:
        variables.append(f"oauth={encode(entry.model_dump(exclude_defaults=True)['oauth']).decode()}")
    what = entry.url or shlex.join([entry.command or "", *entry.args])
    more = [*([f"in {entry.cwd}"] if entry.cwd else []), *([f"with {' '.join(variables)}"] if variables else [])]
    return " ".join([f"the project's server {target.rpartition('@')[0]}: {what}", *more])


def authorize(host: Replay, executor: Executor, key: str, operation: Authorize) -> Record:
    # With the run's own id as the fingerprint, a retry keeps the consent and no other run does.
    record = Record(key, 0, "succeeded", fingerprint=host.run.id)
    mandate = decode(host.run.mandate or b"", type=Mandate)
    try:
        earlier = host.memo.peek(key, host.run.id)
        earlier = earlier if earlier and earlier.status == "succeeded" else None
        consented = earlier.control["powers"] if earlier else []
        if operation.answer:
            consented = _take_answer(host, record, *operation.answer)
        else:
            missing = missing_powers(mandate.powers, [*consented, *host.granted()], host.environment)
            if missing or (mandate.always_asks and (mandate.errand or not earlier)):
                record.status, record.control = "waiting", [*consented, *missing]
                record.asked = _question(mandate, missing, host)
                return record
        record.control = {"powers": consented, "errand": mandate.errand is not None}
        if mandate.errand:
            missing_powers(mandate.powers, [], host.environment)  # it may have been denied while it waited
            result = host.environment.errands[mandate.errand](host.workflow, mandate.arguments)
            record.output = Output(host.artifacts.put(encode(result)))
    except FlowError as error:
        executor.failed(record, operation.position, error)
    return record


def _question(mandate: Mandate, missing: list[str], host: Replay) -> Asked:
    lines = [f"- {describe_power(power, host.environment.config)}" for power in missing]
    message = "\n".join([mandate.request + (" It needs:" if lines else ""), *map(_on_one_line, lines)])
    return Asked("consent", host.artifacts.masker.text(message), _ANSWER, person=True, details=mandate.details)


def _on_one_line(text: str) -> str:
    """So that a path or a program's name can't pass for a line of flowtool's own."""
    return text if text.isprintable() else ascii(text)[1:-1]


def _take_answer(host: Replay, record: Record, asking: str, wait: str) -> list[str]:
    """Exactly what the person was shown."""
    shown: list[str] = host.outputs.records[asking].control
    answer = host.outputs.value(wait, masked=False, quick=False)
    record.answered_by = host.outputs.records[wait].answered_by
    if not answer["approved"]:
        raise FlowError("rejected", "the person did not consent")
    with host.store.transaction():
        for power in shown:
            kind = power.partition(":")[0]
            if kind == "server" or answer.get("remember"):
                definition = host.run.definition if kind in _FOR_THIS_DEFINITION_ALONE else ""
                host.store.grants.add(power, time.time(), definition)
    return [power for power in shown if not power.startswith("server:")]
