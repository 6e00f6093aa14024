"""What one step may do. Every power is enforced here, whatever the step's type."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from ipaddress import ip_address
from pathlib import Path

from flowtool.errors import FlowError
from flowtool.language.footprint import IN_SCRATCH, OWN_OUTPUT, footprint, step_powers
from flowtool.language.model import Action, Node, Workflow
from flowtool.language.powers import SCRATCH, denies, grants, is_public
from flowtool.language.settings.config import Config
from flowtool.language.settings.servers import ServerEntry
from flowtool.runtime.environment import Environment
from flowtool.runtime.places import Places
from flowtool.runtime.powers import confinement
from flowtool.step import COMPUTED, ModelEntry, ToolInfo, ToolReply, ToolServers
from flowtool.step.tools import ToolCaller, split_tool_name
from flowtool.values import Json, clip

_FILE_KINDS = ("read:", "write:")
_ADDRESS_PATTERN = re.compile(r"http:([\d.*]*\d[\d.*]*|.*:.*)")


class Permit:
    def __init__(self, environment: Environment, granted: Iterable[str] | None) -> None:
        """`granted` is None for a trusted workflow, which only `policy.deny` holds back."""
        self._environment = environment
        self._config = environment.config
        self._patterns = None if granted is None else [*environment.config.grant, *granted]

    @cached_property
    def tools(self) -> ToolServers:
        tools = self._environment.tools
        return tools if self._is_unlimited else _PermittedTools(tools, self, self._environment)

    @property
    def _is_unlimited(self) -> bool:
        return self._patterns is None and not self._config.deny

    def denial(self, power: str) -> str | None:
        rule = next((pattern for pattern in self._config.deny if denies(pattern, power)), None)
        return rule and f"`{clip(power, 200)}` is denied by `{rule}` in policy.deny"

    def holds(self, power: str) -> bool:
        return self._patterns is None or any(grants(pattern, power) for pattern in self._patterns)

    def require(self, power: str) -> None:
        self._refuse_if_denied(power)
        if not self.holds(power):
            raise FlowError("not_granted", f"this composed workflow has not been granted `{clip(power, 200)}`")

    def require_for(self, node: Node, action: Action, workflow: Workflow, keys: Json, env: Json) -> None:
        """Paths are left to `resolve`, which knows where they lead."""
        if self._is_unlimited:
            return
        for power in step_powers(node, action, workflow, keys, env):
            if power.startswith("secret:"):
                self._refuse_if_denied(power)
            elif not power.startswith(_FILE_KINDS):
                self.require(power)
        # A secret is granted for its destination as written: `script` may turn out to be any one program.
        for power in (
            step_powers(node, action, workflow) if self._patterns is not None and not action.is_delegated else ()
        ):
            if power.startswith("secret:"):
                self.require(power)

    def resolve(self, path: str, write: bool, run_folder: Path) -> Path:
        places = self._environment.places
        real = confinement.resolve(path, write, places, self._config, run_folder)
        if not self._is_unlimited and not real.is_relative_to(run_folder / "outputs"):
            kind = "write" if write else "read"
            in_scratch = real.is_relative_to(run_folder / "scratch")
            self.require(f"{kind}:{SCRATCH if in_scratch else places.show(real)}")
            self._refuse_if_denied(f"{kind}:{places.show(Path(os.path.normpath(places.project / path)))}")
        return real

    def reach(self, host: str) -> Callable[[str], None] | None:
        self.require(f"http:{host}")
        if self._patterns is None and not any(map(_ADDRESS_PATTERN.fullmatch, self._config.deny)):
            return None

        def check(address: str) -> None:
            parsed = ip_address(address)
            parsed = getattr(parsed, "ipv4_mapped", None) or parsed
            self._refuse_if_denied(f"http:{parsed}")
            if self._patterns is None or is_public(address) or self.holds(f"http:{parsed}"):
                return
            if parsed.is_link_local or f"http:{host}" not in map(str.lower, self._patterns):
                problem = f"{host} is at {address}, a private address, which only a grant by name or address covers"
                raise FlowError("not_granted", problem)

        return check

    def _refuse_if_denied(self, power: str) -> None:
        if denial := self.denial(power):
            raise FlowError("denied", denial)

    def require_server(self, server: str) -> None:
        trust = server_trust(self._environment.config, server)
        if trust and self._patterns is not None and trust not in self._patterns:
            problem = f"the project's server `{server}` is new or has changed. A person can run: flowtool trust"
            raise FlowError("not_granted", problem)


class _PermittedTools:
    def __init__(self, tools: ToolServers, permit: Permit, environment: Environment) -> None:
        self._tools = tools
        self._permit = permit
        self._environment = environment

    async def list_tools(self, server: str) -> Mapping[str, ToolInfo]:
        self._permit.require_server(server)
        return await self._tools.list_tools(server)

    async def describe(self, name: str) -> ToolInfo:
        self._require(name)
        return await self._tools.describe(name)

    async def call(
        self,
        name: str,
        arguments: Mapping[str, Json],
        caller: ToolCaller,
        *,
        answers: Mapping[str, Json] | None = None,
        state: str | None = None,
    ) -> ToolReply:
        self._require(name)
        return await self._tools.call(name, arguments, caller, answers=answers, state=state)

    def _require(self, name: str) -> None:
        self._permit.require(f"tool:{name}")
        self._permit.require_server(split_tool_name(name, self._environment.config.servers)[0])


def server_trust(config: Config, server: str) -> str | None:
    """What is stored once a person trusts this very entry of the project's. None for one of the user's own."""
    entry = project_entries(config).get(server)
    if entry is None:
        return None
    return f"server:{server}@{sha256(entry.model_dump_json().encode()).hexdigest()[:16]}"


def project_entries(config: Config) -> dict[str, ServerEntry | ModelEntry]:
    """What the project's own config can start or send to."""
    servers: dict[str, ServerEntry | ModelEntry] = {
        name: config.servers[name] for name in sorted(config.project_servers)
    }
    return servers | {model_server(name): config.models[name] for name in sorted(config.project_models)}


def model_server(name: str) -> str:
    return f"models/{name}"


def servers_behind(powers: Iterable[str], config: Config) -> list[str]:
    servers: set[str] = set()
    for kind, _, target in (power.partition(":") for power in powers):
        if kind == "model":
            servers.update(map(model_server, config.project_models))
        elif kind == "tool" and target.startswith("*"):
            servers.update(config.servers)
        elif kind == "tool":
            with suppress(FlowError):
                servers.add(split_tool_name(target, config.servers)[0])
    return sorted(servers)


def needed_powers(workflow: Workflow, places: Places) -> dict[str, Node]:
    """Each with the first step that needs it. A path is where it leads today."""
    needed: dict[str, Node] = {}
    for node, power in footprint(workflow):
        kind, _, path = power.partition(":")
        if power.startswith(_FILE_KINDS):
            if path == OWN_OUTPUT and kind == "read":
                continue
            power = f"{kind}:{_place_of(path, places)}"
        needed.setdefault(power, node)
    return needed


def _place_of(path: str, places: Places) -> str:
    if path.startswith(f"{IN_SCRATCH}/") and COMPUTED not in path[1:] and ".." not in path.split("/"):
        return SCRATCH
    if COMPUTED in path or path == "*" or SCRATCH in path:
        return "*"
    return places.show(Path(os.path.realpath(places.project / os.path.expanduser(path))))
