"""A host's entry for a server, rewritten for flowtool's config, with no secret left in it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import ValidationError

from flowtool.errors import FlowError
from flowtool.language.settings.servers import ServerEntry
from flowtool.runtime.variables import REFERENCE
from flowtool.values import Json

# A value that is moved is also masked from then on, so a plain word must not be taken for a secret.
_TELLING = re.compile(
    r"(?i)(?!.*(mode|type|method|name|user|file|path|dir|ur[il]|host|port|timeout)$).*"
    r"(token(?!s|iz)|keys?(?![a-z])|secret|passw|passphrase|pwd|auth(?!or(?!iz))|credential|cookie|session|signature"
    r"|(\b|_)(pat|pass|dsn|sig)(\b|_))"
)
_PLAIN_WORDS = re.compile(r"[A-Z]?[a-z ,/_-]*|[\d.-]{,10}")
_WITH_DEFAULT = re.compile(r"\$\{(\w+):-([^}]+)\}")
_SCHEME = re.compile(r"(?i)(bearer|basic|token) +")
_PASSWORD_IN_URL = re.compile(r"(?<=://)([^\s/:@]*:|)([^\s/]+)(?=@)")
_NAMED_VALUE = re.compile(
    r"""([\w.-]+)(["']?(?:=|: +|:(?=["']|(?i:bearer)))["']?(?i:(?:bearer|basic) +)?)([^\s&;"']+)"""
)
_FLAG_VALUE = re.compile(r"(?<!\S)(--?[\w-]+)( +)([^\s-]\S*)")
_RANDOM_WORD = re.compile(r"(?<![\w-])(?=[\w-]*\d)(?=[\w-]*[A-Za-z])(?=[\w-]*[A-Za-z\d]{12})[\w-]{20,}", re.ASCII)
_SAME_AS = {"userHome": "${HOME}", "CLAUDE_PROJECT_DIR": "${workspaceFolder}", "pathSeparator": "/", "/": "/"}


@dataclass
class Rewriter:
    server: str
    host: str
    taken: Mapping[str, str]
    """The variables that there are already."""
    secrets: dict[str, str] = field(default_factory=dict)
    """What has been taken out of the entry."""

    def rewrite(self, written: dict[str, Json]) -> dict[str, Json]:
        try:
            entry = ServerEntry.model_validate(_from_codex(written) if self.host == "codex" else written)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            unknown = first["type"] == "extra_forbidden"
            reason = (
                f"flowtool has no `{where}`" if unknown else f"{where} {first['msg'].removeprefix('Value error, ')}"
            )
            raise FlowError("host_config", reason.strip()) from None
        keys = entry.model_dump(exclude_defaults=True)
        if keys.pop("type", None) == "sse" or (not entry.type and (entry.url or "").partition("?")[0].endswith("/sse")):
            keys["type"] = "sse"
        for key in keys.keys() & {"command", "cwd", "url"}:
            keys[key] = self._text(key, keys[key])
        if entry.args:
            flags = [each if re.fullmatch(r"--?[\w-]+", each) else "" for each in ["", *entry.args]]
            keys["args"] = [self._text(flag or "arg", each) for flag, each in zip(flags, entry.args, strict=False)]
        if entry.env:
            keys["env"] = {name: self._text(name, value) for name, value in entry.env.items()}
        if entry.headers:
            keys["headers"] = {
                name: self._text(name, value, is_secret=not _PLAIN_WORDS.fullmatch(value))
                for name, value in entry.headers.items()
            }
        if entry.oauth and entry.oauth.client_secret:
            keys["oauth"]["client_secret"] = self._text("client_secret", entry.oauth.client_secret)
        return keys

    def _text(self, name: str, text: str, *, is_secret: bool = False) -> str:
        text = self._references(text)
        is_setting = re.fullmatch(r"(?i)|true|false|none|[01]|-.*|(~|\.\.?)?/[\w. /-]*\.\w+", text)
        if (is_secret or _TELLING.match(name)) and not is_setting and not REFERENCE.search(text):
            scheme = found[0] if (found := _SCHEME.match(text)) else ""
            return scheme + self._hide(name, text.removeprefix(scheme))

        def without_default(found: re.Match[str]) -> str:
            if not (_TELLING.match(name) or _TELLING.match(found[1]) or _RANDOM_WORD.search(found[2])):
                return found[0]
            return f"${{{found[1]}}}" if self.taken.get(found[1]) else self._hide(found[1], found[2])

        def if_telling(found: re.Match[str]) -> str:
            return found[1] + found[2] + self._hide(found[1], found[3]) if _TELLING.match(found[1]) else found[0]

        text = _WITH_DEFAULT.sub(without_default, text)
        text = _PASSWORD_IN_URL.sub(lambda found: self._in_url(found[1], found[2]), text)
        text = _FLAG_VALUE.sub(if_telling, _NAMED_VALUE.sub(if_telling, text))
        if name in ("command", "cwd") or text.startswith(("/", "~/", "./")):
            return text
        # What is outside the references; `split` gives that as every third piece.
        for outside in REFERENCE.split(text)[::3]:
            for word in _RANDOM_WORD.findall(outside):
                text = text.replace(word, self._hide(name, word))
        return text

    def _in_url(self, user: str, password: str) -> str:
        """A user with no password is a name such as `git`, or a token, which is found by its looks."""
        return user + self._hide("password", password) if user else password

    def _references(self, text: str) -> str:
        if self.host == "gemini":
            text = re.sub(r"\$([A-Za-z_]\w*)", r"${\1}", text)
        text = re.sub(r"\$\{input:([^}]+)\}", lambda found: f"${{{self._variable(found[1])}}}", text)
        return re.sub(r"\$\{([\w/]+)\}", lambda found: _SAME_AS.get(found[1], found[0]), text)

    def _hide(self, name: str, value: str) -> str:
        if "${" in value:
            return value
        variable, number = self._variable(name), 1
        while {**self.taken, **self.secrets}.get(variable, value) != value:
            variable = f"{self._variable(name)}_{(number := number + 1)}"
        self.secrets[variable] = value
        return f"${{{variable}}}"

    def _variable(self, name: str) -> str:
        """With a prefix, so that no project's file can set a variable that something else reads."""
        return re.sub(r"[^A-Z0-9]+", "_", f"MCP_{self.server}_{name}".upper()).rstrip("_")


def _from_codex(written: dict[str, Json]) -> dict[str, Json]:
    entry = {key: value for key, value in written.items() if key != "env_vars"}  # here a server inherits them all
    named, fixed = entry.pop("env_http_headers", {}), entry.pop("http_headers", {})
    if not (isinstance(named, dict) and isinstance(fixed, dict)):
        raise FlowError("host_config", "its headers are not a table")
    entry["headers"] = fixed | {header: f"${{{variable}}}" for header, variable in named.items()}
    if variable := entry.pop("bearer_token_env_var", None):
        entry["headers"]["Authorization"] = f"Bearer ${{{variable}}}"
    if (scopes := entry.pop("scopes", None)) and isinstance(entry.setdefault("oauth", {}), dict):
        entry["oauth"] = entry["oauth"] | {"scopes": scopes}
    return entry
