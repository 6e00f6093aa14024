"""The templates. Each text that they write is escaped and masked."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jinja2
from markupsafe import Markup, escape

from flowtool.console.links import link
from flowtool.service.replies import moment
from flowtool.values import clip, encode, readable


class Wording(NamedTuple):
    """The terminal's own, so that both faces read alike."""

    duration: Callable[[float], str]
    size: Callable[[float], str]
    plain: Callable[[str], str]


def load_templates(redact: Callable[[str], str], wording: Wording) -> jinja2.Environment:
    def masked(value: object) -> object:
        return redact(str(value)) if isinstance(value, str) and not isinstance(value, Markup) else value

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        finalize=masked,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters.update(
        duration=wording.duration,
        size=wording.size,
        plain=lambda text: redact(wording.plain(text)),  # masked at once, as a template may go on to split it
        # Escaped but not masked: a name that the browser sends back must work even if a password is a word of it.
        verbatim=escape,
        moment=moment,
        readable=readable,
        clip=clip,
        json=lambda value: encode(value).decode(),
        count=_count,
    )
    templates.globals["link"] = lambda *parts, **query: escape(link(*parts, **query))
    for name in templates.list_templates():  # now, so that the first visit is quick
        templates.get_template(name)
    return templates


def _count(amount: int, noun: str = "") -> str:
    return f"{amount:,} {noun}{'s' * (amount != 1)}" if noun else f"{amount:,}"
