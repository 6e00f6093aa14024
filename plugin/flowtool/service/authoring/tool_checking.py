"""Checks a workflow against the tools that its MCP servers really have."""

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeAlias
from weakref import WeakKeyDictionary

from flowtool.errors import FlowError
from flowtool.language.text.issues import Invalid, Issue
from flowtool.language.text.source import Source
from flowtool.service.service import Service
from flowtool.service.setup.trust import folder_for_listing
from flowtool.step import ToolInfo

if TYPE_CHECKING:
    from flowtool.language.model import Workflow

Listings: TypeAlias = dict[str, Mapping[str, ToolInfo] | tuple[str, str]]
"""Each server's tools, or the code and message of the warning that says why they are not known."""

_LISTING_SECONDS = 15
_WARNING_CODES = ("server_not_asked", "server_unavailable")

_checked: "WeakKeyDictionary[Workflow, tuple[Listings, list[Issue]]]" = WeakKeyDictionary()


async def check_with_tools(service: Service, subject: "Workflow | Source", *, is_called: bool = False) -> list[Issue]:
    """Every issue and warning, those that need a server's tools included, and the issues of its children.

    A `Source` may be broken in any way. For a `Workflow`, the answer is kept until a server's tools change.
    """
    check = _ToolCheck(service, is_called)
    if isinstance(subject, Source):
        servers: set[str] = set()
        try:
            subject = await asyncio.to_thread(service.library.build, subject, servers.add)
        except Invalid as invalid:
            assert isinstance(subject, Source)
            return (await check.against(subject, servers))[1] if servers else list(invalid.issues)
    issues = await check.of(subject)
    for child in subject.family[1:]:
        issues = issues + [issue for issue in await check.of(child) if not issue.warning]
    return sorted(issues, key=lambda issue: issue.warning)


def latest_warnings(workflow: "Workflow") -> list[Issue]:
    """What its last check doubted in the file itself."""
    issues = _checked[workflow][1] if workflow in _checked else workflow.warnings
    return [issue for issue in issues if issue.warning and issue.code not in _WARNING_CODES]


class _ToolCheck:
    def __init__(self, service: Service, is_called: bool) -> None:
        self._service = service
        self._is_called = is_called

    async def of(self, workflow: "Workflow") -> list[Issue]:
        if not workflow.servers:
            return workflow.warnings
        _checked[workflow] = await self.against(workflow.source, workflow.servers, _checked.get(workflow))
        return _checked[workflow][1]

    async def against(
        self, source: Source, servers: set[str], known: tuple[Listings, list[Issue]] | None = None
    ) -> tuple[Listings, list[Issue]]:
        for anew in (False, True):  # a server may have gained a tool without saying so
            listed = await asyncio.gather(*(self._listing(server, anew) for server in servers))
            listings = dict(zip(servers, listed, strict=True))
            if known is None or known[0] != listings:
                known = listings, await asyncio.to_thread(self._issues, source, listings)
            if not any(issue.code == "unknown_tool" for issue in known[1]):
                break
        assert known
        return known

    async def _listing(self, server: str, anew: bool) -> Mapping[str, ToolInfo] | tuple[str, str]:
        unchecked = f"the tools of '{server}' are not checked"
        service = self._service
        if not (self._is_called or service.may_start(server)):
            return "server_not_asked", f"{unchecked}: it is the project's own server, which `flowtool trust` lets start"
        try:
            folder = service.places.project if self._is_called else folder_for_listing(service, server)
            async with asyncio.timeout(_LISTING_SECONDS):
                return await service.environment.tools.look_at(server, folder, anew=anew)
        except FlowError as error:
            return "server_unavailable", f"{unchecked}: {error.message}"
        except TimeoutError:
            return "server_unavailable", f"{unchecked}: it gave no list in {_LISTING_SECONDS} s"

    def _issues(self, source: Source, listings: Listings) -> list[Issue]:
        def known_tools(server: str) -> Mapping[str, ToolInfo] | None:
            if isinstance(listing := listings.get(server), tuple):
                raise FlowError(*listing)
            return listing

        try:
            issues = self._service.library.build(source, known_tools).warnings
        except Invalid as invalid:
            issues = list(invalid.issues)
        firsts = {issue.message: issue for issue in reversed(issues)}
        return [issue for issue in issues if issue.code not in _WARNING_CODES or firsts[issue.message] is issue]
