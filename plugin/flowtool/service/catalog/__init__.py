"""What there is to call and to build with: an overview, a search, or one entry in full."""

import asyncio
from contextlib import suppress

from flowtool.language.text.issues import Invalid
from flowtool.service.catalog.inventory import Inventory
from flowtool.service.catalog.lists import overview, results
from flowtool.service.catalog.lookup import look_up, servers_behind
from flowtool.service.catalog.servers import survey
from flowtool.service.replies import Reply
from flowtool.service.service import Service


async def catalog(service: Service, query: str | None, name: str | None, offset: int = 0) -> Reply:
    query, name = (query or "").strip(), (name or "").strip()
    with suppress(Invalid):  # the listing has a broken config among its broken files
        service.environment.refresh()
    config = service.environment.config
    workflows, servers = await asyncio.gather(
        asyncio.to_thread(service.listing.workflows),
        survey(service, servers_behind(name, config.servers) if name else config.servers, insist=bool(name)),
    )
    # Only now, as connecting to a server makes its credentials known.
    masker = service.environment.secrets.masker()
    inventory = Inventory(workflows, servers, config, masker)
    if name:
        reply = await look_up(service, inventory, name, offset)
    elif query:
        reply = await asyncio.to_thread(results, inventory, query, offset)
    else:
        reply = await asyncio.to_thread(overview, inventory, offset)
    masked: Reply = masker.value(reply)
    return masked
