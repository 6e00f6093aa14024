"""A workflow file in full: what it takes or why it is broken, its versions, and its text."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from flowtool.errors import FlowError
from flowtool.runtime.secrecy.masking import MASK
from flowtool.service.authoring.saving import current_text, version_of
from flowtool.service.catalog.entry import Entry
from flowtool.service.catalog.inventory import Inventory
from flowtool.service.catalog.lists import text_page
from flowtool.service.listing import Listed
from flowtool.service.replies import Reply, fitting, issues_reply, moment
from flowtool.service.service import Service
from flowtool.values import clip, cut, listing

_DESCRIPTION_BYTES = 2000
_PART_BYTES = 4000
_MOST_VERSIONS = 10


async def file_detail(service: Service, inventory: Inventory, entry: Entry, head: Reply, offset: int) -> Reply:
    """Later pages hold only the text, and its version, by which a reader can tell that it changed meanwhile."""
    listed = next(each for each in inventory.workflows if (each.name or each.file) == entry.name)
    text = await asyncio.to_thread(_text, service, listed)
    if text is None:
        return head | _about(inventory, entry, listed)
    head |= {"version": version_of(text)}
    if not offset:
        head |= _about(inventory, entry, listed)
        if earlier := [each for each in _versions(service, entry.name) if each["version"] != head["version"]]:
            head["earlier_versions"] = earlier[:_MOST_VERSIONS]
    return await _with_source(inventory, head, text, offset)


async def kept_version(service: Service, inventory: Inventory, name: str, version: str, offset: int) -> Reply:
    text = service.runs.store.shelf.version_text(name, version)
    listed = next((each for each in inventory.workflows if each.name == name), None)
    if text is None and listed:  # a file that was written by hand has only the version that it is now
        text = await asyncio.to_thread(_text, service, listed)
    if text is None or version != version_of(text):
        kept = listing(each["version"] for each in _versions(service, name))
        raise FlowError("unknown_name", f"`{clip(name, 80)}` has no version `{clip(version, 80)}`. Kept: {kept}")
    return await _with_source(inventory, {"kind": "workflow", "name": name, "version": version}, text, offset)


def _about(inventory: Inventory, entry: Entry, listed: Listed) -> Reply:
    mask = inventory.masker
    if listed.issues:
        return issues_reply([replace(each, message=mask.text(each.message)) for each in listed.issues], _PART_BYTES)
    about = {
        "file": listed.file,
        "description": cut(entry.description, _DESCRIPTION_BYTES),
        "call_with": entry.usage.get("call_with"),
        # One that is too large can be read in the source.
        "input_schema": next(iter(fitting([listed.input_schema], _PART_BYTES)), None),
    }
    return {key: value for key, value in about.items() if value}


def _text(service: Service, listed: Listed) -> str | None:
    """Never that of a config, or of a broken file that is a link: it could be any file, with keys in it."""
    if not listed.name or (listed.issues and Path(service.library.files().get(listed.name, "")).is_symlink()):
        return None
    with suppress(FlowError):  # its issues say why it can't be read
        return current_text(service, listed.name)
    return None


def _versions(service: Service, name: str) -> list[Reply]:
    return [{"version": each, "saved": moment(saved)} for each, saved in service.runs.store.shelf.versions(name)]


async def _with_source(inventory: Inventory, head: Reply, text: str, offset: int) -> Reply:
    """Masked whole, as a secret may lie across two pages."""
    masked = await asyncio.to_thread(inventory.masker.text, text)
    warning = (
        {} if masked == text else {"next": f"{MASK} hides a secret. If you save this text, use secrets.NAME there."}
    )
    return text_page(head | warning, "source", masked, offset)
