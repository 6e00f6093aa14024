"""OAuth for a hosted server. A person signs in once; every process then shares, and refreshes, the tokens."""

import shutil
from collections.abc import Awaitable, Callable
from hashlib import sha256
from pathlib import Path

from mcp.client import oauth
from pydantic import ValidationError

from flowtool.errors import FlowError
from flowtool.language.settings.servers import OAuth, ServerEntry


class Login:
    """Belongs to the server's address, so no entry of the same name can lead its tokens elsewhere."""

    def __init__(self, server: str, entry: ServerEntry, logins: Path, mask: Callable[[str], None]) -> None:
        self.server = server
        self._url = entry.url or ""
        self._keys = entry.oauth or OAuth()
        self._folder = logins / sha256(self._url.encode()).hexdigest()[:32]
        self._mask = mask

    def exists(self) -> bool:
        return self._folder.is_dir()

    def auth(self) -> oauth.UserAuth:
        """It never prompts: where a person is needed, it raises `AuthorizationRequiredError`."""
        store = _MaskingStore(self._folder, self._mask)
        app = oauth.OAuthApp("flowtool", store=store, server_settings={self._url: self._settings()})
        return app.auth(self._url, user_id="local")

    async def sign_in(self, open_url: Callable[[str], Awaitable[object]]) -> None:
        is_first = not self.exists()
        try:
            self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            auth = self.auth()
            if self._keys.client_id and not self._keys.issuer:
                issuer = (await auth.discover()).authorization_server.issuer
                raise self._failure(
                    f"`oauth.client_id` needs `oauth.issuer`. The server names {issuer}:"
                    " if your client is registered there, add that to the entry"
                )
            await oauth.authorize_in_browser(auth, open_url=open_url)
            is_first = False
        except oauth.PreRegistrationRequiredError as error:
            raise self._failure(
                f"{error.issuer} takes only clients that are registered beforehand. Register one there,"
                " and add `oauth: {issuer, client_id, client_secret, redirect_uri}` to the entry"
            ) from None
        except oauth.OAuthError as error:
            raise self._failure(f"{error}: {error.description}" if error.description else str(error)) from None
        except OSError as error:
            raise FlowError("storage", f"{self._folder.parent} can't be written: {error.strerror}") from None
        finally:
            if is_first:
                shutil.rmtree(self._folder, ignore_errors=True)

    async def sign_out(self) -> bool:
        """Whether the tokens were also revoked."""
        try:
            return await self.auth().delete_tokens()
        except (oauth.OAuthError, FlowError):
            return False
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _settings(self) -> oauth.ServerSettings:
        keys, client = self._keys, None
        if keys.client_id and keys.issuer:
            client = oauth.RegisteredClient(
                issuer=keys.issuer, client_id=keys.client_id, client_secret=keys.client_secret
            )
        try:
            return oauth.ServerSettings(
                client=client,
                issuer=keys.issuer,
                scopes=keys.scopes,
                redirect_uri=keys.redirect_uri,
                allow_fixed_redirect_uri=bool(keys.redirect_uri),
            )
        except ValueError as error:
            raise self._failure(f"its `oauth` is not valid: {error}") from None

    def _failure(self, reason: str) -> FlowError:
        return FlowError("login_failed", f"can't sign in to server '{self.server}': {reason}")


class _MaskingStore(oauth.FileOAuthStore):
    """Every token passes through here before it is used, whichever process obtained it."""

    def __init__(self, folder: Path, mask: Callable[[str], None]) -> None:
        super().__init__(folder, encryption_key=None)
        self._mask = mask

    async def get(self, key: oauth.StoreKey) -> str | None:
        value = await super().get(key)
        self._mask_tokens(key, value)
        return value

    async def compare_and_set(
        self, key: oauth.StoreKey, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        self._mask_tokens(key, value)
        return await super().compare_and_set(key, expected, value, ttl)

    def _mask_tokens(self, key: oauth.StoreKey, value: str | None) -> None:
        try:
            tokens = oauth.StoredTokens.model_validate_json(value).tokens if value and key.kind == "tokens" else None
        except ValidationError:  # the SDK ignores such a value too
            return
        if tokens:
            for secret in (tokens.access_token, tokens.refresh_token, tokens.client and tokens.client.client_secret):
                self._mask(secret or "")
