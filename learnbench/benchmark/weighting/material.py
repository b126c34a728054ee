"""The input of a weighter: a learning material with its concept graph.

The field names of `Article`, `Link` and `Material` are stored, and are part of the dataset digest.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

NodeType = Literal["identified", "related", "category"]


@dataclass(frozen=True, kw_only=True)
class Article:
    """The knowledge base's entry for a concept or a category."""

    name: str
    text: str = ""
    url: str = ""
    incoming: int = 0  # the count of articles that link to the concept, or are in the category
    subcategories: int = 0
    specificity: float = 0.0  # of the articles that mention `name`, the fraction with a link

    @property
    def full_text(self) -> str:
        """`name`, followed by `text` if `text` is not empty."""
        return f"{self.name}. {self.text}" if self.text else self.name


@dataclass(frozen=True, kw_only=True)
class Link:
    """The mentions of one concept in a material."""

    mentions: int
    first: int | None = None  # the word index of the first mention, if known
    context: float | None = None  # the linker's contextual score, in [0, 1]


@dataclass(frozen=True)
class Node:
    type: NodeType
    article: Article
    link: Link | None = None  # set only if `type` is "identified"


@dataclass(frozen=True, kw_only=True)
class Material:
    title: str
    text: str
    nodes: Mapping[str, Node]  # by node id
    edges: Sequence[tuple[str, str]]  # from an identified concept to a concept or a category

    @property
    def concepts(self) -> list[str]:
        """The ids of the nodes that are not categories."""
        return [node_id for node_id, node in self.nodes.items() if node.type != "category"]

    def rank_concepts(self, weights: Mapping[str, float]) -> list[str]:
        """Sort the concept ids by descending weight, rounded to 9 decimals, and then by id."""
        return sorted(self.concepts, key=lambda concept: (-round(weights[concept], 9), concept))
