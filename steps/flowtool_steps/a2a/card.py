"""Finds an agent's card, and in it the ways to reach the agent."""

import httpx
from a2a.client.card_resolver import parse_agent_card
from a2a.types import AgentCard, AgentInterface
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH, TransportProtocol
from google.protobuf.json_format import ParseError

from flowtool.step import StepError
from flowtool_steps.a2a.line import Line, Reply
from flowtool_steps.http.request import Request, parse_url
from flowtool_steps.http.response import charset, failure, parse_json

BINDINGS: list[str] = [TransportProtocol.JSONRPC, TransportProtocol.HTTP_JSON]


async def read_card(line: Line) -> AgentCard:
    """Cut down to the name and the interfaces that can be used."""
    card = await _find(line)
    usable = _spoken(card)
    if not usable:
        offers = ", ".join(f"{each.protocol_binding} {each.protocol_version}" for each in card.supported_interfaces)
        problem = f"offers {offers or 'no interface'}. This step speaks JSONRPC and HTTP+JSON, in versions 1.0 and 0.3"
        raise StepError("bad_agent_card", f"The card of {line.url} {problem}.")
    for each in usable:
        each.url = str(parse_url(each.url, line.url))
    safe = [each for each in usable if line.url.scheme == "http" or each.url.startswith("https:")]
    if not safe:
        problem = f"names {usable[0].url}, which would carry the message unencrypted"
        raise StepError("bad_agent_card", f"The card of {line.url} {problem}.")
    at_home = [each for each in safe if line.is_home(httpx.URL(each.url))]
    return AgentCard(name=card.name or line.url.host, supported_interfaces=at_home or safe)


async def _find(line: Line) -> AgentCard:
    path = _path_of(line.url)
    if path.endswith(".json"):
        return _parse(line.require_ok(await line.send(Request("GET", line.url))))
    reply = await line.send(Request("GET", line.url.copy_with(path=path + AGENT_CARD_WELL_KNOWN_PATH)))
    if reply.response.status_code not in (404, 405):
        return _parse(line.require_ok(reply))
    if path:
        # `url` may be the endpoint itself. The host's card is this agent's only if it says so.
        hosts = await line.send(Request("GET", line.url.copy_with(path=AGENT_CARD_WELL_KNOWN_PATH)))
        if hosts.response.is_success:
            card = _parse(hosts)
            if any(_path_of(parse_url(each.url, line.url)) == path for each in _spoken(card)):
                return card
    raise failure("bad_agent_card", *reply, " (url must be the agent's base URL, or its card's)")


def _parse(reply: Reply) -> AgentCard:
    try:
        return parse_agent_card(parse_json(reply.body, charset(reply.response)))
    except (ValueError, ParseError):
        raise failure("bad_agent_card", *reply, ", but not an agent card") from None


def _path_of(url: httpx.URL) -> str:
    return url.raw_path.decode().partition("?")[0].rstrip("/")


def _spoken(card: AgentCard) -> list[AgentInterface]:
    return list(filter(_is_spoken, card.supported_interfaces))


def _is_spoken(interface: AgentInterface) -> bool:
    major, minor, *_ = f"{interface.protocol_version or '1.0'}.".split(".")
    return interface.protocol_binding in BINDINGS and (major == "1" or (major, minor) == ("0", "3"))
