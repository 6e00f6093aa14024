"""Claude Code and Codex as plain models: each request is one run of the program, with its own tools off."""

import asyncio
import json
import os
import re
import signal
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import anyio
from pydantic_ai.messages import FinishReason, ModelMessage, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import AgentInfo, FunctionModel
from pydantic_ai.usage import RequestUsage

from flowtool.step import Context, Json, as_text
from flowtool_steps.llm.failures import status_error
from flowtool_steps.llm.history import transcript
from flowtool_steps.llm.providers import Endpoint

_ROLE = "Answer the user's request directly. You have no access to this machine."
_CALLING = """\
The tools below are run for you. To call some, reply with nothing but this JSON, and you will get their results:
{"tool_calls": [{"name": "NAME", "arguments": {}}]}
Any other reply is your final answer.
"""
_CLAUDE_OPTIONS = (
    "-p --output-format json --safe-mode --strict-mcp-config --disable-slash-commands --no-session-persistence"
)
_CLAUDE_VARIABLES = {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # or `@path` in a prompt would send that file
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "API_TIMEOUT_MS": str(2**31 - 1),
}
_CLAUDE_LOGINS = ("ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
_CODEX_OPTIONS = "exec --json --ephemeral --skip-git-repo-check --ignore-user-config --ignore-rules --sandbox read-only"
_CODEX_FEATURES_OFF = """
    shell_tool unified_exec shell_snapshot code_mode code_mode_only code_mode_host view_image image_generation apps
    plugins hooks multi_agent multi_agent_v2 goals browser_use computer_use sleep_tool tool_suggest skill_search
    unbounded_connection_retries
"""
_CODEX_CONFIG = """
    web_search="disabled" agents.enabled=false analytics.enabled=false project_doc_max_bytes=0
    tools.experimental_request_user_input.enabled=false tools.update_plan.enabled=false
    skills.include_instructions=false include_environment_context=false include_permissions_instructions=false
"""


class _Said(NamedTuple):
    text: str
    ending: FinishReason
    usage: RequestUsage
    cost: float | None = None


def program_model(endpoint: Endpoint, context: Context) -> FunctionModel:
    async def respond(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
        tools = [
            as_text({"name": each.name, "description": each.description, "arguments": each.parameters_json_schema})
            for each in info.function_tools
        ]
        given = [part.content for part in info.model_request_parameters.instruction_parts or ()]
        with TemporaryDirectory(prefix="flowtool-model-") as folder:
            system = Path(folder, "system.md")
            system.write_text("\n\n".join([*(given or [_ROLE]), *([_CALLING, *tools] if tools else ())]), "utf-8")
            ask = _claude if endpoint.kind == "claude-code" else _codex
            said = await ask(endpoint, context, system, _prompt(messages))
        return ModelResponse(
            (tools and _calls(said.text)) or [TextPart(said.text)],
            usage=said.usage,
            finish_reason=said.ending,
            metadata=None if said.cost is None else {"program_cost": said.cost},
        )

    return FunctionModel(respond, model_name=endpoint.kind)


def _prompt(messages: list[ModelMessage]) -> str:
    """Never the user's text alone, which a program would take for a command if it began with `/`."""
    first, *later = transcript(messages)
    prompt = f"The request:\n\n{first['text']}"
    if later:
        prompt += "\n\nThe conversation since, one JSON entry a line. You are `model`, and reply next:\n"
    return prompt + "\n".join(map(as_text, later))


def _calls(text: str) -> list[ToolCallPart]:
    if start := re.search(r'\{\s*"tool_calls"\s*:', text):
        try:
            calls = json.JSONDecoder().raw_decode(text, start.start())[0]["tool_calls"]
            return [ToolCallPart(str(each["name"]), as_text(each.get("arguments", {}))) for each in calls]
        except (ValueError, LookupError, TypeError):  # it is told so, as of any tool that does not exist
            return [ToolCallPart("tool_calls_with_invalid_json", {})]
    return []


async def _claude(endpoint: Endpoint, context: Context, system: Path, prompt: str) -> _Said:
    arguments = [*_CLAUDE_OPTIONS.split(), "--tools", "", "--system-prompt-file", str(system)]
    env = context.environment() | _CLAUDE_VARIABLES
    env.pop("CLAUDECODE", None)  # it refuses to start inside itself
    if endpoint.key:
        env = {name: value for name, value in env.items() if name not in _CLAUDE_LOGINS}
        env["ANTHROPIC_API_KEY"] = endpoint.key
    if endpoint.url:
        env["ANTHROPIC_BASE_URL"] = endpoint.url
        env.pop("ANTHROPIC_CUSTOM_HEADERS", None)
    events, complaint = await _run(endpoint, context, arguments, env, system.parent, prompt)
    result = next((each for each in events if each.get("type") == "result"), None)
    is_refused = result is not None and result.get("stop_reason") == "refusal"
    if result is None or (result.get("is_error") and not is_refused):
        failed = result or {}
        raise status_error(endpoint.kind, failed.get("api_error_status"), failed.get("result") or complaint)
    used = result.get("usage", {})
    read, written = used.get("cache_read_input_tokens", 0), used.get("cache_creation_input_tokens", 0)
    usage = RequestUsage(
        input_tokens=used.get("input_tokens", 0) + read + written,
        output_tokens=used.get("output_tokens", 0),
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
    # After a cut it asks for the rest, and then reports that last piece alone.
    is_cut = result.get("stop_reason") == "max_tokens" or result.get("num_turns", 1) > 1
    ending: FinishReason = "content_filter" if is_refused else "length" if is_cut else "stop"
    return _Said(result.get("result", ""), ending, usage, result.get("total_cost_usd") or None)


async def _codex(endpoint: Endpoint, context: Context, system: Path, prompt: str) -> _Said:
    config = [*_CODEX_CONFIG.split(), *(f"features.{each}=false" for each in _CODEX_FEATURES_OFF.split())]
    config.append(f"model_instructions_file={json.dumps(str(system), ensure_ascii=False)}")
    if endpoint.url:
        server = f'name="flowtool",base_url={json.dumps(endpoint.url)},env_key="CODEX_API_KEY"'
        config += [
            'model_provider="flowtool"',
            f"model_providers.flowtool={{{server},request_max_retries=0,stream_max_retries=0}}",
        ]
    arguments = [*_CODEX_OPTIONS.split(), *(f"--config={each}" for each in config)]
    env = context.environment() | ({"CODEX_API_KEY": endpoint.key} if endpoint.key else {})
    events, complaint = await _run(endpoint, context, arguments, env, system.parent, prompt)
    last = {each.get("type"): each for each in events}
    texts = [each["item"]["text"] for each in events if each.get("item", {}).get("type") == "agent_message"]
    if "turn.completed" not in last:
        problem = last.get("turn.failed", {}).get("error", {}).get("message") or complaint
        if problem.startswith("Incomplete response"):
            return _Said("".join(texts), "content_filter" if "content_filter" in problem else "length", RequestUsage())
        status = re.search(r"status:? (\d{3})\b", problem)
        raise status_error(endpoint.kind, int(status[1]) if status else None, problem)
    used = last["turn.completed"].get("usage", {})
    usage = RequestUsage(
        input_tokens=used.get("input_tokens", 0),
        output_tokens=used.get("output_tokens", 0),
        cache_read_tokens=used.get("cached_input_tokens", 0),
    )
    return _Said(texts[-1], "stop", usage) if texts else _Said("", "content_filter", usage)  # it drops a refusal's text


async def _run(
    endpoint: Endpoint, context: Context, arguments: list[str], env: Mapping[str, str], folder: Path, prompt: str
) -> tuple[list[dict[str, Json]], str]:
    """The JSON objects that it printed, and what to say if they hold no result."""
    assert endpoint.program
    if endpoint.name:
        arguments = [*arguments, f"--model={endpoint.name}"]
    pipe = asyncio.subprocess.PIPE
    try:
        child = await asyncio.create_subprocess_exec(
            endpoint.program,
            *arguments,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env=env,
            cwd=folder,
            start_new_session=True,
        )
    except OSError as error:
        raise status_error(endpoint.kind, None, f"{endpoint.program} can't be started: {error.strerror}") from None
    try:
        with context.leading(child.pid):
            printed, errors = await child.communicate(prompt.encode(errors="replace"))
    except asyncio.CancelledError:
        with suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
        with anyio.CancelScope(shield=True):  # pydantic-ai would cancel each further await too
            await child.communicate()
        raise
    events = []
    for line in printed.splitlines():
        with suppress(ValueError):
            value = json.loads(line)
            events += [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]
    return events, f"exit code {child.returncode}: {context.models.redact(errors.decode(errors='replace'))[-500:]}"
