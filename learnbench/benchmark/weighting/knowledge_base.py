"""The interface of a knowledge base, and the construction of a material's concept graph."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from learnbench.benchmark.weighting.material import Article, Link, Material, Node, NodeType


@dataclass(frozen=True)
class Neighbours:
    """The ids of the concepts that a concept's article links to, and of its categories."""

    related: Sequence[str] = ()
    categories: Sequence[str] = ()


class KnowledgeBase(ABC):
    """Concepts and categories have string ids, which are unique across both."""

    @abstractmethod
    def link_concepts(self, text: str) -> dict[str, Link]:
        """Return a link for each concept that `text` mentions, by concept id."""

    @abstractmethod
    def expand_concepts(self, concepts: Collection[str]) -> Mapping[str, Neighbours]:
        """Return the neighbours of each concept id in `concepts`."""

    @abstractmethod
    def get_articles(self, node_ids: Collection[str]) -> Mapping[str, Article]:
        """Return an article for each concept or category id. An article may have only a name."""

    def build_material(self, title: str, text: str, links: Mapping[str, Link]) -> Material:
        """Build the graph of the concepts in `links`, expanded by one hop."""
        node_types: dict[str, NodeType] = dict.fromkeys(links, "identified")
        edges = []
        for concept, neighbours in self.expand_concepts(links).items():
            edges += [(concept, target) for target in [*neighbours.related, *neighbours.categories]]
            for target in neighbours.related:
                node_types.setdefault(target, "related")
            node_types |= dict.fromkeys(neighbours.categories, "category")
        articles = self.get_articles(node_types)
        nodes = {
            node_id: Node(node_types[node_id], articles[node_id], links.get(node_id))
            for node_id in sorted(node_types)
        }
        return Material(title=title, text=text, nodes=nodes, edges=sorted(set(edges)))
