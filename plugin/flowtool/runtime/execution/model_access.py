"""What a step that calls a model is given."""

from collections.abc import Mapping

from flowtool.engine.operations import Execute
from flowtool.errors import FlowError
from flowtool.language.schemas import Schema
from flowtool.language.settings.config import Config
from flowtool.runtime.environment import Environment
from flowtool.runtime.outputs.reader import Outputs
from flowtool.runtime.powers.permit import Permit, model_server
from flowtool.runtime.records import Record
from flowtool.runtime.variables import fill_text
from flowtool.step import Budget, Feedback, ModelEntry, Usage
from flowtool.values import Json, listing, readable

DEFAULT_MODEL = "default"
_PROGRAMS = ("claude-code", "codex")


def find_model(config: Config, name: str) -> ModelEntry:
    if name in config.models:
        return config.models[name]
    if ":" in name or name in _PROGRAMS:
        return ModelEntry(model=name)
    if name != DEFAULT_MODEL:
        raise FlowError(
            "no_model", f"`{name}` is not PROVIDER:MODEL, nor in `models`, which has: {listing(config.models)}"
        )
    raise FlowError(
        "no_model",
        "no model is configured. In flowtool.yaml or the user's config.yaml, write `models: {default: PROVIDER:MODEL}`"
        " (providers: anthropic, openai, google), or `models: {default: claude-code}` or `codex` to use that login",
    )


def filled_model(environment: Environment, name: str) -> ModelEntry:
    entry, variables = find_model(environment.config, name), environment.secrets.variables()
    filled = {
        key: fill_text(text, variables, f"models.{name}")
        for key in ("base_url", "api_key")
        if (text := getattr(entry, key))
    }
    environment.secrets.hide(filled.get("api_key", ""))
    return entry.model_copy(update=filled)


class ModelAccess:
    def __init__(
        self, environment: Environment, permit: Permit, outputs: Outputs, turn: Execute, record: Record
    ) -> None:
        self._environment = environment
        self._permit = permit
        self._outputs = outputs
        self._turn = turn
        self._record = record

    def entry(self, name: str) -> ModelEntry:
        self._permit.require("model")
        self._permit.require_server(model_server(name))
        return filled_model(self._environment, name)

    def variables(self) -> Mapping[str, str]:
        return self._environment.secrets.variables()

    @property
    def budget(self) -> Budget:
        return self._turn.budget or Budget()

    @property
    def output_schema(self) -> Json:
        return self._turn.node.output_schema.json if self._turn.node.output_schema else None

    @property
    def feedback(self) -> Feedback | None:
        if self._turn.feedback is None:
            return None
        key, reason = self._turn.feedback
        output = self._outputs.of(key)
        return Feedback(reason, (output and self._outputs.text(key, output, True, False)) or "")

    def spend(self, usage: Usage) -> None:
        self._record.usage = (self._record.usage or Usage()) + usage

    def redact(self, value: Json) -> Json:
        masker = self._outputs.artifacts.masker
        return masker.text(value) if isinstance(value, str) else masker.value(value)

    def misfits(self, value: Json, schema: Json) -> list[str]:
        return Schema(schema).misfits(value, "")

    def transcribe(self, transcript: Json) -> None:
        artifacts = self._outputs.artifacts
        content = readable(artifacts.masker.value(transcript)).encode()
        self._record.transcript = artifacts.put_file(content, ".json").name
