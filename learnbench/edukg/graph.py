"""The concept graph of a material. Field names are stored in exports and in SQLite columns."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from learnbench.benchmark.weighting.material import NodeType

FORMAT_VERSION = 1  # of exported graphs and of the graph store


@dataclass(frozen=True, kw_only=True)
class Concept:
    """A node: an identified concept, a related concept or a category."""

    uri: str  # identifies the concept across materials
    name: str
    kind: NodeType
    weight: float  # specific to this material
    abstract: str
    url: str  # the URL of the full article
    slides: list[int]  # 1-based numbers of the slides that mention the concept

    @property
    def label(self) -> str:
        return "Category" if self.kind == "category" else "Concept"


@dataclass(frozen=True)
class Edge:
    source: str
    type: Literal["contains", "related_to", "belongs_to"]
    target: str
    weight: float  # the weight of the target node


@dataclass(frozen=True, kw_only=True)
class ConceptGraph:
    name: str  # the material's name
    title: str
    made_by: dict[str, str]  # the names of the knowledge base, the extractor and the weighter
    keyphrases: list[str]
    slides: list[str]  # one text per slide
    nodes: list[Concept]  # sorted by descending weight
    links: list[tuple[str, str]]  # (source URI, target URI); the source is an identified concept

    @property
    def uri(self) -> str:
        return f"material:{self.name}"

    @property
    def summary(self) -> str:
        counts = Counter(node.kind for node in self.nodes)
        stages = ", ".join(self.made_by.values())
        return (
            f"{self.name}: {len(self.slides)} slides, {counts['identified']} concepts, "
            f"{counts['related']} related ones and {counts['category']} categories ({stages})"
        )

    @property
    def concepts(self) -> list[Concept]:
        """The nodes that are not categories."""
        return [node for node in self.nodes if node.kind != "category"]

    @property
    def edges(self) -> list[Edge]:
        """The typed edges, in the schema of section 4.6 of the EduKG paper."""
        nodes_by_uri = {node.uri: node for node in self.nodes}
        identified_nodes = (node for node in self.nodes if node.kind == "identified")
        edges = [Edge(self.uri, "contains", node.uri, node.weight) for node in identified_nodes]
        for source_uri, target_uri in self.links:
            target = nodes_by_uri[target_uri]
            if target.kind == "category":
                edges.append(Edge(source_uri, "belongs_to", target_uri, target.weight))
            else:
                edges.append(Edge(source_uri, "related_to", target_uri, target.weight))
        return edges

    def get_related_concepts(self, uri: str) -> list[Concept]:
        """Return the concepts linked to `uri` in either direction, by descending weight."""
        adjacent_uris = {end for link in self.links if uri in link for end in link} - {uri}
        return [node for node in self.concepts if node.uri in adjacent_uris]
