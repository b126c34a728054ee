"""An offline knowledge base, built from the entries of a dictionary such as FOLDOC."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any
from urllib.parse import quote

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer

from learnbench.benchmark.weighting.dictd import Entry
from learnbench.benchmark.weighting.knowledge_base import KnowledgeBase, Neighbours
from learnbench.benchmark.weighting.material import Article, Link

# The id of a concept is its headword. Other ids have a prefix.
CATEGORY_PREFIX = "category:"
EXTERNAL_PREFIX = "wiki:"  # a Wikipedia title with no entry in the dictionary
_TOKEN = re.compile(r"[A-Za-z0-9][A-Za-z0-9+#]*")
_MAX_MENTION_WORDS = 4
_MAX_ALIAS_DEPTH = 3


class Dictionary(KnowledgeBase):
    """A concept is one entry with all its senses. Its URL is `base_url` plus the headword."""

    def __init__(self, entries: Iterable[Entry], base_url: str = "") -> None:
        self.base_url = base_url
        self.entries: dict[str, Entry] = {}
        self._headwords_by_lowercase: dict[str, str] = {}
        self._headwords_by_tokens: dict[str, str] = {}
        for entry in entries:
            self.entries.setdefault(entry.headword, entry)
        # Of headwords that differ only in case, the one with the fewest capitals has precedence.
        for headword in sorted(self.entries, key=lambda word: sum(map(str.isupper, word))):
            lowercase = headword.lower()
            self._headwords_by_lowercase.setdefault(lowercase, headword)
            self._headwords_by_tokens.setdefault(" ".join(_TOKEN.findall(lowercase)), headword)
        self.concepts = [headword for headword, entry in self.entries.items() if not entry.alias]

    def resolve_term(self, term: str) -> str | None:
        """Return the concept id of `term`, following aliases. Case and a final "s" may differ."""
        for _ in range(_MAX_ALIAS_DEPTH + 1):
            headwords = (
                form if form in self.entries else self._headwords_by_lowercase.get(form.lower())
                for form in (term, term.removesuffix("s"))
            )
            if (headword := next(filter(None, headwords), None)) is None:
                return None
            if not (alias := self.entries[headword].alias):
                return headword
            term = alias
        return None

    def resolve_wikipedia_title(self, title: str) -> str:
        """Return the concept id for `title`, or else an id with `EXTERNAL_PREFIX`."""
        name = re.sub(r"\s*\([^()]*\)$", "", title.replace("_", " "))
        uncapitalized_name = name[:1].lower() + name[1:]
        term = uncapitalized_name if uncapitalized_name in self.entries else name
        return self.resolve_term(term) or EXTERNAL_PREFIX + name

    def find_mentions(self, text: str) -> Iterator[tuple[int, str, str]]:
        """Yield (word index, surface form, concept id) for each mention, by longest match."""
        words, start = _TOKEN.findall(text), 0
        while start < len(words):
            for length in range(min(_MAX_MENTION_WORDS, len(words) - start), 0, -1):
                headword = self._match_headword(words[start : start + length])
                if headword and (concept := self.resolve_term(headword)):
                    yield start, " ".join(words[start : start + length]), concept
                    break
            start += length

    def _match_headword(self, words: list[str]) -> str | None:
        term = " ".join(words).lower()
        singular = term.removesuffix("s")
        if len(words) > 1:
            headwords = self._headwords_by_tokens
            headword = headwords.get(term) or headwords.get(singular)
            return None if not headword or ENGLISH_STOP_WORDS.issuperset(term.split()) else headword
        if len(term) < 3 or term in ENGLISH_STOP_WORDS or term.isdigit():
            return None
        return next((form for form in (term, words[0], singular) if form in self.entries), None)

    def link_concepts(self, text: str) -> dict[str, Link]:
        mention_indices: dict[str, list[int]] = {}
        for word_index, _, concept in self.find_mentions(text):
            mention_indices.setdefault(concept, []).append(word_index)
        scores = self.compute_contextual_scores(text, mention_indices)
        return {
            concept: Link(mentions=len(indices), first=indices[0], context=scores[concept])
            for concept, indices in mention_indices.items()
        }

    def compute_contextual_scores(self, text: str, concepts: Iterable[str]) -> dict[str, float]:
        """Score each concept by the TF-IDF cosine of `text` with the concept's closest sense.

        The scores are divided by their maximum, and so lie in [0, 1].
        """
        vectorizer, sense_vectors, concept_rows = self._tfidf_index
        cosines = (sense_vectors @ vectorizer.transform([text]).T).toarray()[:, 0].round(6)
        scores = {
            concept: max(cosines[concept_rows[concept]].tolist(), default=0) for concept in concepts
        }
        max_score = max(scores.values(), default=0) or 1
        return {concept: round(score / max_score, 6) for concept, score in scores.items()}

    @cached_property
    def _tfidf_index(self) -> tuple[Any, Any, dict[str, slice]]:
        """The vectorizer, a matrix with one row per sense, and each concept's slice of rows."""
        texts, concept_rows = list[str](), {}
        for concept in self.concepts:
            senses = self.entries[concept].senses
            concept_rows[concept] = slice(len(texts), len(texts) + len(senses))
            texts += [f"{concept} {sense.text}" for sense in senses]
        vectorizer = TfidfVectorizer(stop_words="english", sublinear_tf=True)
        return vectorizer, vectorizer.fit_transform(texts), concept_rows

    def expand_concepts(self, concepts: Collection[str]) -> Mapping[str, Neighbours]:
        return {concept: self._neighbours.get(concept, Neighbours()) for concept in concepts}

    @cached_property
    def _neighbours(self) -> dict[str, Neighbours]:
        neighbours = {}
        for concept in self.concepts:
            senses = self.entries[concept].senses
            targets = (self.resolve_term(term) for sense in senses for term in sense.links)
            related = dict.fromkeys(target for target in targets if target and target != concept)
            categories = dict.fromkeys(
                CATEGORY_PREFIX + name for sense in senses for name in sense.categories
            )
            neighbours[concept] = Neighbours([*related], [*categories])
        return neighbours

    def get_articles(self, node_ids: Collection[str]) -> Mapping[str, Article]:
        return {node_id: self._build_article(node_id) for node_id in node_ids}

    def _build_article(self, node_id: str) -> Article:
        link_counts, reference_counts = self._incoming_counts
        if node_id not in self.entries:
            return Article(name=node_id.partition(":")[2], incoming=link_counts[node_id])
        return Article(
            name=node_id,
            text=" ".join(sense.text for sense in self.entries[node_id].senses),
            url=self.base_url and self.base_url + quote(node_id, safe=""),
            incoming=link_counts[node_id],
            specificity=round((link_counts[node_id] + 1) / (reference_counts[node_id] + 5), 6),
        )

    @cached_property
    def _incoming_counts(self) -> tuple[Counter[str], Counter[str]]:
        """Per node, the count of other articles with a link, and with a link or a mention."""
        link_counts, reference_counts = Counter[str](), Counter[str]()
        for concept, neighbours in self._neighbours.items():
            link_counts.update([*neighbours.related, *neighbours.categories])
            text = " ".join(sense.text for sense in self.entries[concept].senses)
            mentioned_concepts = (target for *_, target in self.find_mentions(text))
            reference_counts.update({*neighbours.related, *mentioned_concepts} - {concept})
        return link_counts, reference_counts
