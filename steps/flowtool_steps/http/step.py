"""The keys of the `http` step."""

from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, ClassVar, TypeAlias

from pydantic import BeforeValidator, Field

from flowtool.step import (
    Context,
    Json,
    Outline,
    Problem,
    Step,
    StepError,
    Surroundings,
    Text,
    ToolServers,
    Words,
    as_text,
    has_expression,
    host_power,
)
from flowtool_steps.charsets import Encoding
from flowtool_steps.files import path_problems
from flowtool_steps.http.auth import Auth, auth_problems
from flowtool_steps.pagination import LATE_KEYS, Paginate

_BODY_KEYS = ("json", "form", "body", "body_file")

Values: TypeAlias = dict[str, Annotated[list[Text | None] | Text | None, Field(union_mode="left_to_right")]]


def _switch(value: Json) -> Json:
    return {} if value is True else None if value is False else value


class Http(Step):
    """Sends an HTTP request. The output is the response's body, structured if it is JSON."""

    outputs: ClassVar[Mapping[str, Json]] = {
        "status_code": {"type": "integer", "description": "The status of the last response."},
        "headers": {
            "type": "object",
            "additionalProperties": {"type": "string"},
            "description": "The headers of the last response, by their names in lower case.",
        },
    }
    secret_keys: ClassVar[Collection[str]] = ("url", "query", "headers", "json", "form", "body", "auth")
    url_keys: ClassVar[Collection[str]] = ("url",)
    late_keys = LATE_KEYS
    other_names = ("request", "http_request", "fetch", "api", "rest")
    other_keys: ClassVar[Words] = {"url": "uri endpoint", "query": "params query_params", "json": "payload"}
    other_fields: ClassVar[Words] = {"status_code": "code http_status"}

    url: Text
    """An http or https URL. A value inside it is percent-encoded, unless it starts it or is `urlPath(x)`."""

    method: Text = ""
    """Default: GET, or POST if the request has a body."""

    query: Values = Field(default={})
    """Values to merge into the URL's query. A list repeats the name, and null leaves it out."""

    headers: dict[str, Text | None] = Field(default={})
    """Request headers, sent only to the origin of `url`. Null leaves one out."""

    json_: Json = Field(default=None, alias="json")
    """A body: any value, sent as JSON."""

    form: Values = Field(default={})
    """A body: values sent as a URL-encoded form."""

    body: Text = ""
    """A body: text, sent as UTF-8."""

    body_file: Text = ""
    """A body: a file to stream, such as `steps.ID.path`."""

    auth: Auth | None = None
    """One of `bearer`, `basic`, `api_key` and `oauth2`, sent only to the origin of `url`."""

    paginate: Annotated[Paginate | None, BeforeValidator(_switch, json_schema_input_type=Paginate | bool)] = None
    """Joins all pages into one list. `true` takes each page as a list, and follows the Link header."""

    ok_codes: list[Annotated[int, Field(ge=100, le=599)]] | None = Field(default=None, min_length=1)
    """The statuses that count as success. Default: 200 to 299."""

    encoding: Encoding | None = None
    """The response's encoding. Default: the charset that it names, else UTF-8."""

    @classmethod
    def outline(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Outline:
        data = {"type": "array"} if isinstance(_switch(written.get("paginate")), dict) else None
        return Outline(data, only_reads=_method(as_text(written.get("method", "")), written) in ("GET", "HEAD"))

    @classmethod
    def check(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Iterable[Problem]:
        bodies = [key for key in _BODY_KEYS if key in written]
        if len(bodies) > 1:
            message = f"A request has one body, but this one has {' and '.join(bodies)}."
            yield Problem("conflicting_keys", message, (bodies[1],))
        url = written.get("url")
        if isinstance(url, str) and not _may_be_http(url):
            yield Problem("bad_value", "url must start with http:// or https://.", ("url",))
        yield from path_problems(written, "body_file", surroundings)
        yield from auth_problems(written.get("auth"))

    @classmethod
    async def is_idempotent(cls, keys: Mapping[str, Json], tools: ToolServers) -> bool:
        return _method(as_text(keys.get("method", "")), keys) in ("GET", "HEAD")

    @classmethod
    def powers(cls, keys: Mapping[str, Json]) -> Iterable[str]:
        yield host_power(keys["url"])
        auth = keys.get("auth") or {}
        oauth2 = auth.get("oauth2") if isinstance(auth, dict) else auth
        if oauth2:
            yield host_power(oauth2.get("token_url") if isinstance(oauth2, dict) else oauth2)
        if "body_file" in keys:
            yield f"read:{keys['body_file']}"

    @classmethod
    def summary(cls, written: Mapping[str, Json]) -> str:
        method = as_text(written.get("method", ""))
        return f"{method if has_expression(method) else _method(method, written)} {written['url']}"

    def is_ok(self, status: int) -> bool:
        return status in (self.ok_codes or range(200, 300))

    def imitate(self, context: Context) -> None:
        fields = context.output.fields
        fields["headers"] = {name.lower(): value for name, value in fields.get("headers", {}).items()}
        status = fields.setdefault("status_code", min(self.ok_codes or [200]))
        if not self.is_ok(status):
            raise StepError("http_status", f"{self.url} gave {status}")

    async def run(self, context: Context) -> None:
        from flowtool_steps.http.exchange import carry_out

        given = {key.removesuffix("_") for key in self.model_fields_set}
        body_key = next((key for key in _BODY_KEYS if key in given), None)
        await carry_out(self, _method(self.method, given), body_key, context)


def _method(written: str, keys: Collection[str]) -> str:
    return written.upper() or ("POST" if any(key in keys for key in _BODY_KEYS) else "GET")


def _may_be_http(url: str) -> bool:
    start, expression, _ = url.strip().lower().partition("${{")
    return any(
        start.startswith(scheme) or (expression and scheme.startswith(start)) for scheme in ("http://", "https://")
    )
