"""The project's `flowtool.yaml` and the user's `config.yaml`."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import AfterValidator, ByteSize, Field, PositiveInt, create_model

from flowtool.language.powers import SCRATCH, checked_pattern
from flowtool.language.schemas import respell
from flowtool.language.settings.engine import Engine
from flowtool.language.settings.limits import Limits
from flowtool.language.settings.servers import ServerEntry
from flowtool.language.syntax import short_for
from flowtool.language.text.source import Reading, read_text
from flowtool.language.text.validation import check_keys, keys_at
from flowtool.step import Duration, Keys, ModelEntry, Text
from flowtool.values import Json


def _limit_type(name: str) -> Json:
    if name.endswith("_seconds"):
        return Duration
    return Annotated[ByteSize, Field(gt=0), AfterValidator(int)] if name.endswith("_bytes") else PositiveInt


LimitKeys: Json = create_model(
    "LimitKeys",
    __base__=Keys,
    **{each.name: (_limit_type(each.name), each.default) for each in fields(Limits)},
)  # type: ignore[call-overload]


Patterns = list[Annotated[Text, AfterValidator(checked_pattern)]]


class Policy(Keys):
    grant: Patterns = Field(default=[])
    """Powers that composed workflows have without asking."""
    deny: Patterns = Field(default=[])
    """Powers that no workflow has."""
    roots: list[Text] = Field(default=[])
    """Folders outside the project that file steps may use."""
    confirm_above: Annotated[float, Field(ge=0)] | None = None
    """An estimated cost, in US dollars, above which a run needs consent."""
    unattended_answers: bool = False
    """Lets the CLI answer a person's wait without a terminal."""


class ProjectFile(Keys):
    mcp_servers: dict[str, ServerEntry] = Field(default={})
    models: dict[str, Annotated[ModelEntry, short_for("model")]] = Field(default={})
    agents: dict[str, dict[str, Json]] = Field(default={})
    workflow_dirs: list[Text] = Field(default=[])


class UserFile(ProjectFile):
    policy: Policy = Field(default_factory=Policy.model_construct)
    limits: LimitKeys | None = None
    notify: Text | None = None
    """A workflow to call when a run that nobody attends waits or ends."""
    engine: Engine | None = None
    """Moves runs to Temporal."""


F = TypeVar("F", bound=ProjectFile)


@dataclass(frozen=True)
class Config:
    workflow_dirs: list[Path]
    servers: dict[str, ServerEntry] = field(default_factory=dict)
    project_servers: frozenset[str] = frozenset()
    """Those that the project's file defines, and so need the user's trust."""
    models: dict[str, ModelEntry] = field(default_factory=dict)
    project_models: frozenset[str] = frozenset()
    """Those to which the project's file gives more than a name, and so need the user's trust."""
    agents: dict[str, dict[str, Json]] = field(default_factory=dict)
    confirm_above: float | None = None
    grant: list[str] = field(default_factory=list)
    deny: list[str] = field(default_factory=list)
    limits: Limits = field(default_factory=Limits)
    roots: list[Path] = field(default_factory=list)
    unattended_answers: bool = False
    notify: str | None = None
    engine: Engine | None = None
    is_stand_in: bool = False
    """Only the defaults, as the files have not been read or can't be."""


def read_config(project_file: Path, user_file: Path) -> Config:
    """Both files as one. Each may be absent."""
    project = _read(ProjectFile, project_file, project_file.name)
    user = _read(UserFile, user_file, str(user_file))
    return Config(
        workflow_dirs=[
            *_folders(project_file, ["workflows", *project.workflow_dirs]),
            *_folders(user_file, ["workflows", *user.workflow_dirs]),
        ],
        servers=project.mcp_servers | user.mcp_servers,
        project_servers=frozenset(project.mcp_servers.keys() - user.mcp_servers.keys()),
        models=project.models | user.models,
        project_models=frozenset(
            name
            for name, each in project.models.items()
            if name not in user.models and (each.base_url or each.api_key or each.settings or each.price)
        ),
        agents=project.agents | user.agents,
        confirm_above=user.policy.confirm_above,
        grant=[_from_project(each, project_file.parent) for each in user.policy.grant],
        deny=[_from_project(each, project_file.parent) for each in user.policy.deny],
        limits=Limits(**dict(user.limits or {})),
        roots=[root.resolve() for root in _folders(user_file, user.policy.roots)],
        notify=user.notify,
        engine=user.engine,
        unattended_answers=user.policy.unattended_answers,
    )


def _from_project(pattern: str, project: Path) -> str:
    """A path pattern as powers spell paths: links resolved, and from the project if it is inside."""
    kind, _, target = pattern.partition(":")
    if kind not in ("read", "write") or target in ("", "*", SCRATCH):
        return pattern
    real = (project / Path(target).expanduser()).resolve()
    return f"{kind}:{real.relative_to(project) if real.is_relative_to(project) else real}"


def _folders(config_file: Path, names: list[str]) -> list[Path]:
    return [config_file.parent / Path(name).expanduser() for name in names]


def _read(model: type[F], path: Path, shown: str) -> F:
    if not path.exists():
        return model.model_validate({})
    limits = Limits()
    reading = Reading(read_text(path, shown, limits.file_bytes), shown, limits)
    written = reading.document.value or {}
    if reading.spellings:
        servers = {"additionalProperties": ServerEntry.model_json_schema()}
        schema = {"properties": {"mcp_servers": servers, "mcpServers": servers}}
        written = respell(written, schema, (), reading.spellings)
    if isinstance(written, dict):
        written = _without_empty_keys(written)
        written |= {key: _without_empty_keys(written[key]) for key in ("policy", "limits") if key in written}
        if "mcpServers" in written and "mcp_servers" not in written:
            written["mcp_servers"] = written.pop("mcpServers")
            places = reading.document.places
            places |= {("mcp_servers", *at[1:]): place for at, place in places.items() if at[0] == "mcpServers"}
        for key in written.keys() & set(keys_at(UserFile, ())) - set(keys_at(model, ())):
            reading.report("misplaced_key", f"`{key}` may stand only in the user's config.yaml", (key,))
            del written[key]
    parsed = check_keys(model, written, (), reading)
    reading.finish()
    assert parsed is not None
    return parsed


def _without_empty_keys(written: Json) -> Json:
    """A key whose lines are all commented out counts as absent."""
    return {key: value for key, value in written.items() if value is not None} if isinstance(written, dict) else written
