"""A knowledge base filtered for one material: only concepts similar to its text are linked."""

import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from learnbench.benchmark.weighting.knowledge_base import KnowledgeBase, Neighbours
from learnbench.benchmark.weighting.material import Article, Link, Material, Node

# Cosine similarity of an article and the material; tuned manually on slides with all-MiniLM-L6-v2.
MIN_SIMILARITY = 0.2
MAX_RELATED_CONCEPTS, MAX_CATEGORIES = 8, 3  # per identified concept

# Returns the cosine similarity of every text with the material.
type SimilarityFunction = Callable[[Sequence[str]], Sequence[float]]


@dataclass(frozen=True)
class LinkCandidate:
    """A surface form, and the concept that it may refer to."""

    surface_form: str
    concept_id: str
    score: float  # the linker's contextual score


class MentionIndex:
    """Finds phrases in a text, ignoring case and the difference between singular and plural."""

    def __init__(self, text: str) -> None:
        self._tokens = _tokenize_text(text)
        self._positions_by_token = defaultdict(list)
        for position, token in enumerate(self._tokens):
            self._positions_by_token[token].append(position)

    def find_positions(self, surface_forms: Collection[str]) -> list[int]:
        """Return the sorted token positions at which any of `surface_forms` starts."""
        positions = {
            start
            for tokens in filter(None, map(_tokenize_text, surface_forms))
            for start in self._positions_by_token.get(tokens[0], [])
            if self._tokens[start : start + len(tokens)] == tokens
        }
        return sorted(positions)


def _tokenize_text(text: str) -> list[str]:
    """Return words and phrase-ending punctuation. Stemming would match "setting" with "set"."""
    return [_normalize_word(word) for word in re.findall(r"\w[\w+#]*|[.,;:!?](?!\w)|\n", text)]


def _normalize_word(word: str) -> str:
    """Map a noun and its plural to one lower-case key. An upper-case S, as in HTTPS, is kept."""
    word = re.sub(r"(?:(?<=ss|us|ch|sh)|(?<=x))es?$|(?<=\w[^sui])s$", "", word)
    return re.sub("ie$", "y", word).lower()


class Linker(KnowledgeBase):
    max_in_degree: ClassVar[int]  # a neighbour with more incoming links is too generic to add

    def __init__(self, title: str, text: str, similarity_function: SimilarityFunction) -> None:
        self.title, self.text, self._similarity_function = title, text, similarity_function
        self._mention_index = MentionIndex(text)
        self.surface_forms: dict[str, set[str]] = defaultdict(set)  # by concept id

    @abstractmethod
    def find_candidates(self, phrases: Sequence[str]) -> list[LinkCandidate]:
        """Return the best concept for every surface form in `phrases`."""

    @abstractmethod
    def find_neighbours(self, concepts: Collection[str]) -> Mapping[str, Neighbours]:
        """Return the neighbours of `concepts`, before filtering by in-degree and similarity."""

    def compute_similarities(self, ids: Collection[str]) -> dict[str, float]:
        """Return the cosine similarity of every id's article with the material."""
        articles = self.get_articles(ids)
        texts = [article.full_text for article in articles.values()]
        return dict(zip(articles, self._similarity_function(texts), strict=True))

    def link_concepts(self, text: str) -> dict[str, Link]:
        """Link `text`, which has one keyphrase per line. Mentions are counted in the material."""
        candidates = self.find_candidates(text.splitlines())
        similarities = self.compute_similarities(
            dict.fromkeys(candidate.concept_id for candidate in candidates)
        )
        scores: dict[str, float] = {}
        for candidate in candidates:
            if similarities[concept_id := candidate.concept_id] >= MIN_SIMILARITY:
                self.surface_forms[concept_id].add(candidate.surface_form)
                scores[concept_id] = max(candidate.score, scores.get(concept_id, 0))
        return {
            concept_id: self._make_link(concept_id, score) for concept_id, score in scores.items()
        }

    def _make_link(self, concept_id: str, score: float | None) -> Link:
        positions = self._mention_index.find_positions(self.surface_forms[concept_id])
        first_position = min(positions, default=None)
        return Link(mentions=max(1, len(positions)), first=first_position, context=score)

    def get_surface_forms(self, article: Article) -> set[str]:
        """Return the phrases that count as a mention of the article's concept."""
        return {re.sub(r" \(.*\)$", "", article.name)}

    def build_expanded_material(self, links: Mapping[str, Link]) -> Material:
        """Expand `links` by one hop. Related concepts that the text mentions become identified."""
        material = self.build_material(self.title, self.text, links)
        nodes = dict(material.nodes)
        for concept_id in material.concepts:
            article, surface_forms = nodes[concept_id].article, self.surface_forms[concept_id]
            surface_forms.update(self.get_surface_forms(article))
            if concept_id not in links and self._mention_index.find_positions(surface_forms):
                nodes[concept_id] = Node("identified", article, self._make_link(concept_id, None))
        return replace(material, nodes=nodes)

    def expand_concepts(self, concepts: Collection[str]) -> Mapping[str, Neighbours]:
        """Return the neighbours most similar to the material, and all links within `concepts`."""
        neighbours_by_concept = self.find_neighbours(concepts)
        all_neighbours = neighbours_by_concept.values()
        related_articles = self.get_articles(
            {node_id: None for neighbours in all_neighbours for node_id in neighbours.related}
        )
        related_ids = [
            node_id
            for node_id, article in related_articles.items()
            if article.incoming <= self.max_in_degree
        ]
        category_ids = [
            node_id for neighbours in all_neighbours for node_id in neighbours.categories
        ]
        similarities = self.compute_similarities([*related_ids, *category_ids])

        def select_most_similar(ids: Sequence[str], limit: int, threshold: float) -> list[str]:
            eligible_ids = (
                node_id
                for node_id in ids
                if node_id not in concepts
                and node_id in similarities
                and similarities[node_id] >= threshold
            )
            ranked_ids = sorted(eligible_ids, key=lambda node_id: (-similarities[node_id], node_id))
            return ranked_ids[:limit]

        return {
            concept_id: Neighbours(
                [other for other in neighbours.related if other in concepts and other != concept_id]
                + select_most_similar(neighbours.related, MAX_RELATED_CONCEPTS, MIN_SIMILARITY),
                select_most_similar(neighbours.categories, MAX_CATEGORIES, -1),
            )
            for concept_id, neighbours in neighbours_by_concept.items()
        }
