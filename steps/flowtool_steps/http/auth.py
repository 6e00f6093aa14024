"""The `auth` key."""

from collections.abc import Iterator

from flowtool.step import Json, Keys, Problem, Text


class Basic(Keys):
    user: Text
    """The user name."""

    password: Text = ""
    """The password."""


class ApiKey(Keys):
    header: Text = ""
    """The name of the header that carries the key."""

    query: Text = ""
    """Instead of `header`, the name of the query value that carries the key."""

    value: Text
    """The key."""


class OAuth2(Keys):
    token_url: Text
    """The token endpoint."""

    client_id: Text
    """The client's id."""

    client_secret: Text
    """The client's secret."""

    scopes: list[Text] | str = ""
    """The scopes to ask for, as a list or separated by spaces."""

    audience: Text = ""
    """The API that the token is for, where the provider wants it."""


class Auth(Keys):
    """Exactly one way to authenticate."""

    bearer: Text = ""
    """A token for `Authorization: Bearer`."""

    basic: Basic | None = None
    """A user name and password."""

    api_key: ApiKey | None = None
    """A key in a header or in the query."""

    oauth2: OAuth2 | None = None
    """The client credentials flow. The token is reused until it expires or is refused."""


def auth_problems(written: Json) -> Iterator[Problem]:
    if not isinstance(written, dict):
        return
    yield from _exactly_one(written, tuple(Auth.model_fields), ("auth",))
    if isinstance(api_key := written.get("api_key"), dict):
        yield from _exactly_one(api_key, ("header", "query"), ("auth", "api_key"))


def _exactly_one(written: dict[str, Json], keys: tuple[str, ...], at: tuple[str, ...]) -> Iterator[Problem]:
    given = sum(key in written for key in keys)
    if given != 1:
        code = "conflicting_keys" if given else "missing_key"
        yield Problem(code, f"{at[-1]} takes exactly one of {', '.join(keys)}.", at)
