"""Signing in to hosted MCP servers, and out."""

from collections.abc import Callable

from flowtool.errors import FlowError
from flowtool.service.replies import Reply
from flowtool.service.service import Service


async def sign_in(service: Service, name: str, open_page: Callable[[str, str], None]) -> Reply:
    """`open_page` gets the server's address, and that of the page where the person signs in."""
    _require_hosted(service, name)
    environment = service.environment
    account, server = environment.tools.login(name), environment.config.servers[name]
    if server.has_own_authorization:
        raise FlowError("login_failed", f"server '{name}' has an Authorization header: remove that to use a login")

    async def open_url(url: str) -> None:
        open_page(environment.secrets.redact(server.url or ""), url)

    await account.sign_in(open_url)
    return {"server": name, "signed_in": True}


async def sign_out(service: Service, name: str) -> Reply:
    """`revoked` is there only if there was a login."""
    _require_hosted(service, name)
    account = service.environment.tools.login(name)
    reply: Reply = {"server": name, "signed_in": False}
    return reply | {"revoked": await account.sign_out()} if account.exists() else reply


def _require_hosted(service: Service, name: str) -> None:
    servers = service.environment.refresh().servers
    if name in servers and not servers[name].url:
        raise FlowError("login_failed", f"server '{name}' is a program: only one with a `url` has a login")
