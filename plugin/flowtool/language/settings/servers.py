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
        "default_tools_approval_mode",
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
        "supports_parallel_tool_calls",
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


class OAuth(Keys):
    """For `flowtool login`, where the server's own metadata is not enough."""

    scopes: list[Text] | None = None
    """What to ask for. Default: what the server suggests."""
    issuer: Text | None = None
    """The authorization server, which alone gets the client's credentials."""
    client_id: Text | None = Field(None, validation_alias=AliasChoices("client_id", "clientId"))
    """A client that is registered at `issuer`. Default: flowtool registers itself."""
    client_secret: Text | None = Field(None, validation_alias=AliasChoices("client_secret", "clientSecret"))
    """That client's secret, if it has one."""
    redirect_uri: Text | None = Field(None, validation_alias=AliasChoices("redirect_uri", "redirectUri"))
    """That client's loopback address, with its port."""

    @model_validator(mode="before")
    @classmethod
    def _as_hosts_write_it(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return written
        keys = {key: value for key, value in written.items() if key != "enabled"}
        if isinstance(keys.get("scopes"), str):
            keys["scopes"] = keys["scopes"].split()
        if port := keys.pop("callbackPort", None):
            keys["redirect_uri"] = f"http://localhost:{port}/callback"
        return keys


class ServerEntry(Keys):
    """A program to start (`command`) or an address to call (`url`). `${VAR}` may stand in any text."""

    command: Text | None = None
    """The program that serves MCP on its standard input and output."""
    args: list[Text] = Field(default=[])
    """Its arguments."""
    env: dict[str, Text] = Field(default={})
    """Variables added to its environment."""
    cwd: Text | None = None
    """Its working folder, from the project folder."""
    url: Text | None = Field(None, validation_alias=AliasChoices("url", "httpUrl", "serverUrl"))
    """The address of a server that speaks HTTP."""
    headers: dict[str, Text] = Field(default={}, validation_alias=AliasChoices("headers", "http_headers"))
    """Sent with each request."""
    oauth: OAuth | None = None
    """Settings for signing in."""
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
        entry = {key: value for key, value in written.items() if key not in _HOST_KEYS and value is not None}
        if entry.pop("enabled", True) is False:
            entry["disabled"] = True
        return entry

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either `command`, a program to start, or `url`, an address to call")
        if self.type and (self.type == "stdio") != bool(self.command):
            raise ValueError(f"type {self.type} needs `{'url' if self.command else 'command'}`")
        if self.oauth and self.command:
            raise ValueError("`oauth` needs `url`")
        return self

    @property
    def has_own_authorization(self) -> bool:
        return any(name.lower() == "authorization" for name in self.headers)
