"""The keys of the `http` step."""

from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, ClassVar, TypeAlias

from pydantic import BeforeValidator, Field

from flowtool.step import Context, Json, Problem, Step, Surroundings, Text, ToolServers, as_text
from flowtool_steps.charsets import Encoding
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

    url: Text
    """An http or https URL. A value inside it is percent-encoded, unless it starts it or is `urlPath(x)`."""

    method: Text = ""
    """Default: GET, or POST if the request has a body."""

    query: Values = Field(default_factory=dict)
    """Values to merge into the URL's query. A list repeats the name, and null leaves it out."""

    headers: dict[str, Text | None] = Field(default_factory=dict)
    """Request headers, sent only to the origin of `url`. Null leaves one out."""

    json_: Json = Field(default=None, alias="json")
    """A body: any value, sent as JSON."""

    form: Values = Field(default_factory=dict)
    """A body: values sent as a URL-encoded form."""

    body: Text = ""
    """A body: text, sent as UTF-8."""

    body_file: Text = ""
    """A body: a file to stream, such as `steps.ID.path`."""

    auth: Auth | None = None
    """One of `bearer`, `basic`, `api_key` and `oauth2`, sent only to the origin of `url`."""

    paginate: Annotated[Paginate | None, BeforeValidator(_switch, json_schema_input_type=Paginate | bool)] = (
        None
    )
    """Joins all pages into one list. `true` takes each page as a list, and follows the Link header."""

    ok_codes: list[Annotated[int, Field(ge=100, le=599)]] | None = Field(default=None, min_length=1)
    """The statuses that count as success. Default: 200 to 299."""

    encoding: Encoding | None = None
    """The response's encoding. Default: the charset that it names, else UTF-8."""

    @classmethod
    def check(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Iterable[Problem]:
        bodies = [key for key in _BODY_KEYS if key in written]
        if len(bodies) > 1:
            message = f"A request has one body, but this one has {' and '.join(bodies)}."
            yield Problem("conflicting_keys", message, (bodies[1],))
        url = written.get("url")
        if isinstance(url, str) and not _may_be_http(url):
            yield Problem("bad_value", "url must start with http:// or https://.", ("url",))
        yield from auth_problems(written.get("auth"))

    @classmethod
    async def is_idempotent(cls, keys: Mapping[str, Json], tools: ToolServers) -> bool:
        return _method(as_text(keys.get("method", "")), keys) in ("GET", "HEAD")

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
        start.startswith(scheme) or (expression and scheme.startswith(start))
        for scheme in ("http://", "https://")
    )
