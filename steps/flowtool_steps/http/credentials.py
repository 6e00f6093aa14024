"""From the `auth` key to what a request carries."""

import asyncio
import math
import time
from base64 import b64encode
from contextlib import nullcontext, suppress
from urllib.parse import quote

import httpx

from flowtool.step import Context, Json, StepError, listing
from flowtool_steps.http.auth import Auth, OAuth2
from flowtool_steps.http.request import Body, Request, parse_url
from flowtool_steps.http.response import charset, failure, parse_json, read_body, summary
from flowtool_steps.http.session import Credentials, Session

_EXPIRY_MARGIN_SECONDS = 30


async def authenticate(auth: Auth | None, context: Context, refused: Credentials | None = None) -> Credentials:
    """`refused` is what the server has just turned down: an OAuth token in it is not used again."""
    if auth is None:
        return Credentials()
    if auth.basic:
        return _basic(auth.basic.user, auth.basic.password, context)
    if key := auth.api_key:
        return Credentials(query={key.query: key.value}) if key.query else Credentials({key.header: key.value})
    if auth.oauth2:
        token = await context.shared((__name__, auth.oauth2.model_dump_json()), lambda: nullcontext(_Token()))
        return await token.credentials(auth.oauth2, context, refused)
    if not auth.bearer:
        raise StepError("bad_request", "auth holds no credentials: its bearer token is empty or missing.")
    return _bearer(auth.bearer)


def _bearer(token: str) -> Credentials:
    return Credentials({"authorization": f"Bearer {token}"})


def _basic(user: str, password: str, context: Context) -> Credentials:
    encoded = b64encode(f"{user}:{password}".encode()).decode()
    context.mask(encoded)
    return Credentials({"authorization": f"Basic {encoded}"})


class _Token:
    """One OAuth client's token. Steps that need it at the same moment share one request."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._value = ""
        self._renew_at = 0.0

    async def credentials(self, client: OAuth2, context: Context, refused: Credentials | None) -> Credentials:
        async with self._lock:
            if time.time() >= self._renew_at or refused == _bearer(self._value):
                grant = await _request_grant(client, context)
                self._value = grant["access_token"]
                self._renew_at = time.time() + _usable_seconds(grant)
            context.mask(self._value)
            return _bearer(self._value)


def _usable_seconds(grant: dict[str, Json]) -> float:
    try:
        seconds = float(grant["expires_in"])
    except (KeyError, TypeError, ValueError):
        return math.inf
    return seconds - min(_EXPIRY_MARGIN_SECONDS, seconds / 10)


async def _request_grant(client: OAuth2, context: Context) -> dict[str, Json]:
    url = parse_url(client.token_url)
    scope = client.scopes if isinstance(client.scopes, str) else " ".join(client.scopes)
    form = {"grant_type": "client_credentials", "scope": scope or None, "audience": client.audience or None}
    # RFC 6749 has every provider take the client in a Basic header, but some take it only in the form.
    in_header = _basic(quote(client.client_id, safe=""), quote(client.client_secret, safe=""), context)
    in_form = {"client_id": client.client_id, "client_secret": client.client_secret}
    for login, values in ((in_header.headers, form), ({}, form | in_form)):
        request = Request("POST", url, Body.form(values))
        credentials = Credentials({"accept": "application/json", **login})
        async with Session(context, url).send(request, credentials) as response:
            body = await read_body(response)
        if response.status_code not in (400, 401, 403):
            break
    if not response.is_success:
        raise failure("auth_failed", response, body, " instead of an OAuth token")
    return _grant(response, body)


def _grant(response: httpx.Response, body: bytes) -> dict[str, Json]:
    found = "its body is not a JSON object"
    with suppress(ValueError):
        if isinstance(grant := parse_json(body, charset(response)), dict):
            if isinstance(grant.get("access_token"), str) and grant["access_token"]:
                return grant
            found = f"its keys are {listing(grant)}"  # Not its values, which may be other tokens.
    raise StepError("auth_failed", f"{summary(response)} but no access_token: {found}.")
