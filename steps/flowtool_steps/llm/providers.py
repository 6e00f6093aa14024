"""Who serves a model, at which address and with which key."""

import shutil
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from flowtool.step import ModelEntry, StepError, clip, listing


class Provider(NamedTuple):
    vendor: str
    """Its name in the price list."""
    url: str = ""
    url_variable: str = ""
    key_variables: tuple[str, ...] = ()
    program: str | None = None


_OPENAI = Provider("openai", "https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",))
PROVIDERS = {
    "anthropic": Provider("anthropic", "https://api.anthropic.com", "ANTHROPIC_BASE_URL", ("ANTHROPIC_API_KEY",)),
    "openai": _OPENAI,
    "openai-chat": _OPENAI,
    "google": Provider(
        "google",
        "https://generativelanguage.googleapis.com",
        "GOOGLE_GEMINI_BASE_URL",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    ),
    "claude-code": Provider("anthropic", program="claude"),
    "codex": Provider("openai", program="codex"),
}
OUTPUT_MODES = ("native", "tool", "prompted")
NO_KEY = "no-key"
"""The providers' clients would read a key from the environment if they were given none."""


class Endpoint(NamedTuple):
    kind: str
    name: str
    """Empty for a program's own choice of model."""
    url: str
    key: str
    program: str | None
    """Its path."""
    has_own_url: bool = False
    has_own_key: bool = False


def split_model(model: str) -> tuple[str, str]:
    kind, _, name = model.partition(":")
    if kind not in PROVIDERS or not (name or PROVIDERS[kind].program):
        raise _unavailable(
            f"`{clip(model, 80)}` is not PROVIDER:MODEL with one of these providers: {listing(PROVIDERS)}."
            " For any other server with OpenAI's API, use `openai-chat:MODEL` with a `base_url`"
        )
    return kind, name


def find_endpoint(entry: ModelEntry, variables: Mapping[str, str]) -> Endpoint:
    """The provider's usual key never goes to an entry's own `base_url`."""
    kind, name = split_model(entry.model)
    provider = PROVIDERS[kind]
    url = entry.base_url or variables.get(provider.url_variable) or provider.url
    if url and not _is_http(url):
        raise _unavailable(f"the address of {entry.model} must be an http:// or https:// URL")
    if entry.settings.get("output_mode", "tool") not in OUTPUT_MODES:
        raise _unavailable(f"`settings.output_mode` of {entry.model} must be one of: {listing(OUTPUT_MODES)}")
    usual = next(filter(None, map(variables.get, provider.key_variables)), "")
    key = (entry.api_key or (NO_KEY if entry.base_url else usual)).strip()
    if not (key.isascii() and key.isprintable()):
        raise _unavailable(f"the key for {entry.model} holds characters that no key has")
    if provider.program:
        if entry.settings:
            raise _unavailable(f"{entry.model} is a program, and takes no `settings`")
        if not (path := shutil.which(provider.program, path=variables.get("PATH"))):
            raise _unavailable(f"{entry.model} needs the program `{provider.program}`, which is not on PATH")
        return Endpoint(kind, name, url, key, path)
    if not key and url == provider.url:
        raise _unavailable(
            f"{entry.model} needs a key: export {provider.key_variables[0]}, or add it to the user's secrets.env"
        )
    return Endpoint(kind, name, url, key or NO_KEY, None, bool(entry.base_url), bool(entry.api_key))


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _unavailable(problem: str) -> StepError:
    return StepError("model_unavailable", problem)
