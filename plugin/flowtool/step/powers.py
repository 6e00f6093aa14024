"""For `Step.powers`, which is given a step's keys both as written and once they are filled in."""

from contextlib import suppress
from urllib.parse import urlsplit

from flowtool.values import Json

COMPUTED = "\0"
"""Stands for each expression in keys that are not filled in yet. It may stand for a whole map or list."""
CREDENTIAL_ENDINGS = ("TOKEN", "KEY", "SECRET", "PASSWORD")
"""A variable whose name ends in one of these is taken to hold a secret."""


def fixed(value: Json) -> str | None:
    """The value, if it is text that is wholly known."""
    return value if isinstance(value, str) and COMPUTED not in value else None


def host_power(url: Json) -> str:
    with suppress(ValueError):
        parts = urlsplit(url.strip() if isinstance(url, str) else "")
        if parts.hostname and COMPUTED not in parts.scheme + parts.netloc:
            return f"http:{parts.hostname.encode('idna').decode()}"
    return "http:*"
