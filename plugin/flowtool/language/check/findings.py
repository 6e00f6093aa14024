"""Reports on a part of one expression, with the caret on that part."""

from dataclasses import dataclass

from flowtool.language.cel.tree import Node, field_of
from flowtool.language.template import Site
from flowtool.language.text.repairs import Edit
from flowtool.language.text.source import Reading
from flowtool.values import clip


@dataclass(frozen=True)
class Findings:
    site: Site
    reading: Reading

    def source(self, node: Node) -> str:
        return self.site.expression.source[node.start : node.end]

    def shown(self, node: Node) -> str:
        return f"`{clip(' '.join(self.source(node).split()), 80)}`"

    def word(self, node: Node) -> Node:
        """The field that ends `a.b` or `a['b']`, or the name itself, without any brackets around it."""
        access = field_of(node)
        text = access[1] if access else self.source(node).strip("() \n")
        start = self.site.expression.source.find(text, access[0].end if access else node.start, node.end)
        return Node(start, start + len(text)) if start >= 0 else node

    def report(self, code: str, message: str, part: Node, fix: str | None = None, *, warning: bool = False) -> None:
        """`fix` is what should stand in the part's place, if that is certain."""
        site = self.site
        start, end = site.offset + part.start, site.offset + part.end
        edit = None if fix is None or warning else Edit(start, end, fix)
        self.reading.report(code, message, site.at, offset=start, edit=edit, warning=warning)
