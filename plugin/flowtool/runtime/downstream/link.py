"""What a connection needs of a transport."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

from flowtool.errors import FlowError


class SessionExpired(FlowError):
    """The server no longer knows the session, so it did nothing, and the request is safe to send again."""


class Link(Protocol):
    @property
    def is_process(self) -> bool:
        """The server is our child: it ends with the link, and so does all that it holds."""

    def open(self, on_end: Callable[[], object]) -> AbstractAsyncContextManager[tuple[Any, Any]]:
        """The SDK's pair of message streams. `on_end` is called if the server is seen to go away."""

    def explain(self, error: BaseException | None) -> str:
        """Why the server can't be reached, for an error message."""

    def login_error(self, error: BaseException | None) -> FlowError | None:
        """What to tell the user, if the error means that they have to sign in."""

    def has_expired(self, error: Exception) -> bool:
        """Whether the error says that our session or credentials are no longer good."""
