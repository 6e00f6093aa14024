"""A workflow as nodes and edges, and those as Mermaid text."""

from flowtool.service.graph.mermaid import mermaid
from flowtool.service.graph.shape import Edge, Graph, Vertex, graph_of

__all__ = ["Edge", "Graph", "Vertex", "graph_of", "mermaid"]
