"""A graph as a Mermaid flowchart."""

import re
from collections import defaultdict
from collections.abc import Iterator

from flowtool.service.graph.shape import Graph, Vertex
from flowtool.values import clip

_LONGEST_TEXT = 80
_SHAPES = {"wait": "{{%s}}", "call": "[[%s]]", "stop": "([%s])", "decision": "{%s}"}
_ARROWS = {"needs": "-->", "case": "-->", "repeat": "-.->", "error": "-.->", "finally": "==>"}
_STYLES = {  # outlines only, so that they suit light and dark themes
    "wait": "stroke:#d97706,stroke-width:2px",
    "handler": "stroke:#dc2626,stroke-dasharray:4 3",
    "finally": "stroke:#2563eb,stroke-dasharray:4 3",
    "each": "stroke-width:4px",
}
# Even in quotes, Mermaid reads HTML, Markdown, maths, icons, links and `direction TB`.
_MARKUP = re.compile(r"[^\w .,()'=?!/…-]|\b_|_\b|_(?=_)|^-|(?<=\d)[.)](?= |$)|(?<=www)\.|(?<=direction) ", re.I)


def mermaid(graph: Graph) -> str:
    # Ids are made up, as a step's own may be one of Mermaid's keywords.
    ids = {node.id: f"n{number}" for number, node in enumerate(graph.nodes, 1)}
    inside = defaultdict(list)
    for node in graph.nodes:
        inside[node.parent].append(node)

    def drawn(parent: str, indent: str) -> Iterator[str]:
        for node in inside[parent]:
            if node.id in inside:  # a second line of a subgraph's title would be drawn over its nodes
                yield f'{indent}subgraph {ids[node.id]} ["{" · ".join(_lines(node))}"]'
                yield from drawn(node.id, indent + "  ")
                yield f"{indent}end"
            else:
                yield indent + ids[node.id] + _SHAPES.get(node.kind, "[%s]") % f'"{"<br>".join(_lines(node))}"'

    lines = ["flowchart TD", *drawn("", "  ")]
    for edge in graph.edges:
        label = f'|"{text}"|' if (text := _literal(edge.label)) else ""
        lines.append(f"  {ids[edge.source]} {_ARROWS[edge.kind]}{label} {ids[edge.target]}")
    for name, style in _STYLES.items():
        if styled := [ids[node.id] for node in graph.nodes if name in (node.kind, node.for_each and "each")]:
            lines += [f"  classDef {name} {style}", f"  class {','.join(styled)} {name}"]
    return "\n".join(lines)


def _lines(node: Vertex) -> list[str]:
    for_each, when = node.for_each and f"for each of {node.for_each}", node.when and f"when {node.when}"
    return list(filter(None, map(_literal, [node.label, f"{node.type} {node.calls}", for_each, when])))


def _literal(text: str) -> str:
    return _MARKUP.sub(lambda found: f"#{ord(found[0])};", clip(" ".join(text.split()), _LONGEST_TEXT))
