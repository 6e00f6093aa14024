"""Each workflow as a prompt, which hosts offer as a slash command."""

from collections.abc import Mapping
from contextlib import suppress

from mcp import MCPError
from mcp_types import INVALID_PARAMS, Completion, CompletionArgument, Prompt, PromptArgument

from flowtool.language.schemas import types_of
from flowtool.language.text.issues import choices
from flowtool.service.listing import Listed
from flowtool.values import Json, as_text, clip, decode, encode, listing

_DESCRIPTION_LENGTH = 300
_MOST_COMPLETIONS = 100


def workflow_prompt(workflow: Listed) -> Prompt:
    required = workflow.input_schema.get("required", ())
    arguments = [
        PromptArgument(name=name, description=_about(schema), required=name in required)
        for name, schema in workflow.input_schema["properties"].items()
    ]
    arguments.sort(key=lambda each: not each.required)  # some hosts take them by position
    description = clip(workflow.summary.partition("\n")[0], _DESCRIPTION_LENGTH)
    return Prompt(name=workflow.name, description=description, arguments=arguments)


def request_text(workflow: Listed, typed: Mapping[str, str], *, has_tool: bool) -> str:
    """What the person asks of the model. Hosts send a field that was left blank as empty text."""
    schemas = workflow.input_schema["properties"]
    if unknown := next((name for name in typed if name not in schemas), None):
        raise MCPError(INVALID_PARAMS, f"`{clip(unknown, 80)}` is not an input. {choices(unknown, schemas)}")
    inputs = {name: _value(text, schemas[name]) for name, text in typed.items() if text}
    if missing := [name for name in workflow.input_schema.get("required", ()) if name not in inputs]:
        raise MCPError(INVALID_PARAMS, f"`{workflow.name}` needs a value for: {listing(missing)}")
    tool, arguments = workflow.name, inputs
    if not has_tool:
        tool, arguments = "workflow_start", {"workflow": workflow.name, "inputs": inputs}
    return (
        f"Run the workflow {workflow.name}: call flowtool's tool `{tool}` with the arguments below."
        f" If its reply has `next`, follow that. Then tell me the outcome.\n\n{encode(arguments).decode()}"
    )


def completion(workflow: Listed | None, argument: CompletionArgument) -> Completion:
    """The values that an input's schema names, of those that start as the person has."""
    schema = workflow.input_schema["properties"].get(argument.name, {}) if workflow else {}
    named = schema.get("enum") or ([True, False] if "boolean" in types_of(schema) else schema.get("examples", ()))
    values = [text for text in map(as_text, named) if text.lower().startswith(argument.value.lower())]
    return Completion(values=values[:_MOST_COMPLETIONS], total=len(values), has_more=len(values) > _MOST_COMPLETIONS)


def _about(schema: dict[str, Json]) -> str:
    return clip(schema.get("description") or " or ".join(sorted(types_of(schema))) or "any", _DESCRIPTION_LENGTH)


def _value(text: str, schema: Json) -> Json:
    """A prompt's arguments are all text. What is not JSON stays so, for the model to make sense of."""
    if (types := types_of(schema)) and "string" not in types:
        with suppress(ValueError, RecursionError):
            return decode(text)
    return text
