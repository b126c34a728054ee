"""FOLDOC as the knowledge base. Every sense of a dictionary entry is a concept."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property

from learnbench.benchmark.weighting import readers, sources
from learnbench.benchmark.weighting.dictd import Sense
from learnbench.benchmark.weighting.dictionary import CATEGORY_PREFIX, Dictionary
from learnbench.benchmark.weighting.knowledge_base import Neighbours
from learnbench.benchmark.weighting.material import Article
from learnbench.edukg.knowledge_bases.linker import LinkCandidate, Linker, SimilarityFunction

_ID_PREFIX = "foldoc:"


@cache
def load_dictionary() -> Dictionary:
    return readers.read_foldoc(sources.fetch_files(sources.FOLDOC_FILES))


class Foldoc(Linker):
    """A concept id has the entry's name and a 1-based sense number, as in "foldoc:stack#1"."""

    max_in_degree = 150

    def __init__(self, title: str, text: str, similarity_function: SimilarityFunction) -> None:
        super().__init__(title, text, similarity_function)
        self._dictionary = load_dictionary()

    def find_candidates(self, phrases: Sequence[str]) -> list[LinkCandidate]:
        """Link `phrases` and the title too, since the lookup sends nothing over the network."""
        mentions = [
            mention
            for phrase in [self.title, *phrases]
            for mention in self._dictionary.find_mentions(phrase)
        ]
        entries = [entry for *_, entry in mentions]
        sense_ids = self._select_senses(entries)
        scores = self._dictionary.compute_contextual_scores(self.text, entries)
        return [
            LinkCandidate(surface_form, concept_id, scores[entry])
            for _, surface_form, entry in mentions
            if entry in sense_ids and (concept_id := self._resolve_redirect(sense_ids[entry]))
        ]

    def _resolve_redirect(self, concept_id: str) -> str | None:
        """Return the target of a sense that is only a link to another entry, else `concept_id`.

        Return None for a single word that is not part of the target's name: "case" rarely means
        "switch statement".
        """
        entry, _ = _parse_concept_id(concept_id)
        sense = self._get_sense(concept_id)
        is_redirect = sense.links == [sense.text.rstrip(".")]
        if is_redirect and (target := self._dictionary.resolve_term(*sense.links)):
            if _is_single_word(entry) and entry not in target.split():
                return None
            return self._select_senses([target]).get(target, concept_id)
        return concept_id

    def _select_senses(self, entries: Collection[str]) -> dict[str, str]:
        """Map every entry to the id of its sense that is most similar to the material."""
        ids_by_entry = {
            entry: [
                f"{_ID_PREFIX}{entry}#{index + 1}"
                for index in range(len(self._dictionary.entries[entry].senses))
            ]
            for entry in entries
        }
        similarities = self.compute_similarities(
            [sense_id for ids in ids_by_entry.values() if len(ids) > 1 for sense_id in ids]
        )
        return {
            entry: max(ids, key=lambda sense_id: similarities.get(sense_id, 0))
            for entry, ids in ids_by_entry.items()
            if ids
        }

    def get_surface_forms(self, article: Article) -> set[str]:
        return {article.name, *self._aliases[article.name]}

    @cached_property
    def _aliases(self) -> dict[str, set[str]]:
        """The surface forms in the material, by entry.

        Single words are excluded: "option" rarely means "command line option".
        """
        aliases = defaultdict(set)
        for _, surface_form, entry in self._dictionary.find_mentions(self.text):
            if not _is_single_word(surface_form):
                aliases[entry].add(surface_form)
        return aliases

    def find_neighbours(self, concepts: Collection[str]) -> Mapping[str, Neighbours]:
        senses = {concept_id: self._get_sense(concept_id) for concept_id in concepts}
        linked_entries = {
            concept_id: [*filter(None, map(self._dictionary.resolve_term, sense.links))]
            for concept_id, sense in senses.items()
        }
        sense_ids = self._select_senses(
            [entry for entries in linked_entries.values() for entry in entries]
        )
        return {
            concept_id: Neighbours(
                [*dict.fromkeys(filter(None, map(sense_ids.get, linked_entries[concept_id])))],
                [_ID_PREFIX + CATEGORY_PREFIX + name for name in sense.categories],
            )
            for concept_id, sense in senses.items()
        }

    def get_articles(self, ids: Collection[str]) -> Mapping[str, Article]:
        return {node_id: self._get_article(node_id) for node_id in ids}

    def _get_article(self, node_id: str) -> Article:
        if node_id.startswith(_ID_PREFIX + CATEGORY_PREFIX):
            (article,) = self._dictionary.get_articles([node_id.removeprefix(_ID_PREFIX)]).values()
            return article
        entry, _ = _parse_concept_id(node_id)
        article = self._dictionary.get_articles([entry])[entry]
        return replace(article, text=self._get_sense(node_id).text)

    def _get_sense(self, concept_id: str) -> Sense:
        entry, sense_index = _parse_concept_id(concept_id)
        return self._dictionary.entries[entry].senses[sense_index]


def _is_single_word(term: str) -> bool:
    """Return whether `term` is one word and not an acronym."""
    return " " not in term and not term.isupper()


def _parse_concept_id(concept_id: str) -> tuple[str, int]:
    """Return the entry's name and the 0-based sense index."""
    entry, _, sense_number = concept_id.removeprefix(_ID_PREFIX).rpartition("#")
    return entry, int(sense_number) - 1
