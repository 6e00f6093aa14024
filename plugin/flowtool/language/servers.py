"""One entry of `mcp_servers`, as MCP hosts write them."""

from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, BeforeValidator, Field, model_validator

from flowtool.step.keys import Keys, Text

# Settings of a host's own dialogs and limits, which mean nothing here.
_HOST_KEYS = frozenset(
    {
        "alwaysAllow",
        "alwaysLoad",
        "autoApprove",
        "description",
        "dev",
        "disabledTools",
        "disabled_tools",
        "enabled_tools",
        "excludeTools",
        "gallery",
        "icon",
        "includeTools",
        "name",
        "required",
        "source",
        "startup_timeout_ms",
        "startup_timeout_sec",
        "timeout",
        "tool_timeout_sec",
        "tools",
        "trust",
        "version",
    }
)
_TRANSPORTS = {"local": "stdio", "remote": "http", "streamablehttp": "http"}


def _transport(name: object) -> object:
    if not isinstance(name, str):
        return name
    plain = name.lower().replace("-", "").replace("_", "")
    return _TRANSPORTS.get(plain, plain)


class ServerEntry(Keys):
    """A program to start (`command`) or an address to call (`url`). `${VAR}` may stand in any text."""

    command: Text | None = None
    """The program that serves MCP on its standard input and output."""
    args: list[Text] = Field(default_factory=list)
    """Its arguments."""
    env: dict[str, Text] = Field(default_factory=dict)
    """Variables added to its environment."""
    cwd: Text | None = None
    """Its working folder, from the project folder."""
    url: Text | None = Field(None, validation_alias=AliasChoices("url", "httpUrl", "serverUrl"))
    """The address of a server that speaks HTTP."""
    headers: dict[str, Text] = Field(default_factory=dict, validation_alias=AliasChoices("headers", "http_headers"))
    """Sent with each request."""
    type: Annotated[Literal["stdio", "http", "sse"] | None, BeforeValidator(_transport)] = Field(
        None, validation_alias=AliasChoices("type", "transport", "transportType")
    )
    """Follows from `command` or `url`; only the older `sse` has to be named."""
    disabled: bool = False
    """Keeps the entry, but refuses calls to it."""

    @model_validator(mode="before")
    @classmethod
    def _without_host_keys(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return written
        entry = {key: value for key, value in written.items() if key not in _HOST_KEYS}
        if entry.pop("enabled", True) is False:
            entry["disabled"] = True
        return entry

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either `command`, a program to start, or `url`, an address to call")
        if self.type and (self.type == "stdio") != bool(self.command):
            raise ValueError(f"type {self.type} needs `{'url' if self.command else 'command'}`")
        return self
