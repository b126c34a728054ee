"""The features that fusion-rank computes for each candidate phrase."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from learnbench.benchmark.keyphrase.documents import Document
from learnbench.keyphrase._encoder import Encoder
from learnbench.keyphrase._fusion_candidates import MAX_PHRASE_WORDS, Candidates

Floats = NDArray[np.float64]
NamedFeatures = Iterator[tuple[str, NDArray[Any]]]
_OUT_OF_VOCABULARY_RARITY = 1.06  # for a word of several subword tokens
_WORD_CLASS_NAMES = {  # as used in feature names; the keys are those of `classify_word`
    "nN": "noun",
    "N": "name",
    "a": "adjective",
    "f": "filler",
    "p": "participle",
    "g": "gerund",
    "d": "number",
}


@dataclass(frozen=True)
class WordStatistics:
    """The encoder's statistics for one document. Each array has shape (words,)."""

    attention: Floats  # received in the last layer: the mean over heads, summed over queries
    token_counts: Floats
    rarity: Floats  # ln(rank in the frequency-ordered vocabulary) / 10


def compute_word_statistics(
    encoder: Encoder, documents: Sequence[Document]
) -> list[WordStatistics]:
    """Encode `documents` in one pass, and return the statistics of each document."""
    words = [word for document in documents for word in document.words]
    word_tokens = encoder.tokenize_words(words)
    spans = list(pairwise(accumulate([0, *(len(document.words) for document in documents)])))
    attention_sums = torch.zeros(len(words))
    batches = encoder.encode_spans(word_tokens, spans, output_attentions=True)
    for output, mask, word_indices in batches:
        received = torch.einsum("bqk,bq->bk", output.attentions[-1].mean(dim=1), mask.float())
        is_word = word_indices >= 0
        attention_sums.index_add_(0, word_indices[is_word].cpu(), received[is_word].cpu())
    attention = attention_sums.double().clamp(min=1e-9).numpy()
    token_counts = np.array([*map(len, word_tokens)], float)
    most_frequent_id = encoder.tokenize_words(["the"])[0][0]
    ranks = np.array([token_ids[0] for token_ids in word_tokens]) - most_frequent_id
    rarity = np.where(
        token_counts > 1, _OUT_OF_VOCABULARY_RARITY, np.log(ranks.clip(min=0) + 100) / 10
    )
    return [
        WordStatistics(attention[start:end], token_counts[start:end], rarity[start:end])
        for start, end in spans
    ]


def compute_features(
    document: Document, candidates: Candidates, statistics: WordStatistics
) -> dict[str, Floats]:
    """Map each feature name to an array of shape (phrases,). `candidates` must not be empty."""
    occurrence_counts = np.bincount(candidates.phrase_ids)
    first_occurrences = np.unique(candidates.phrase_ids, return_index=True)[1]

    def average_by_phrase(values: NDArray[Any]) -> Floats:
        return np.bincount(candidates.phrase_ids, values) / occurrence_counts

    occurrences = _Occurrences(document, candidates)
    features = {}
    for name, values in occurrences.compute_syntactic_features():
        features[name] = average_by_phrase(values)
    for name, values in occurrences.compute_attention_features(statistics.attention):
        features[name] = np.log(average_by_phrase(values))
    for name, values in occurrences.compute_lexical_features(statistics):
        features[name] = values[first_occurrences].astype(float)
    whole_counts = np.rint(features["whole"] * occurrence_counts)
    return features | {
        "ever_whole": (whole_counts > 0).astype(float),
        "whole_count": np.log(whole_counts.clip(min=1)),
        "count": np.log(occurrence_counts),
        "one_word_count": features["one_word"] * np.log(occurrence_counts),
    }


class _Occurrences:
    """The candidate occurrences of one document. Every feature has shape (occurrences,)."""

    def __init__(self, document: Document, candidates: Candidates) -> None:
        self._document, self._stem_ids = document, candidates.stem_ids
        self._word_classes = np.array([*candidates.word_classes])
        self._starts, self._ends = candidates.starts, candidates.ends
        self._lasts, self._lengths = self._ends - 1, self._ends - self._starts
        offsets = np.arange(MAX_PHRASE_WORDS)
        # (occurrences, MAX_PHRASE_WORDS); a short row is padded with its last word index.
        self._word_indices = np.minimum(self._starts[:, None] + offsets, self._lasts[:, None])
        self._word_mask = offsets < self._lengths[:, None]

    def compute_syntactic_features(self) -> NamedFeatures:
        """Yield boolean features from the tags of each occurrence and of the adjacent words."""
        starts, lasts, ends, indices = self._starts, self._lasts, self._ends, self._word_indices
        words, tags, has_class = self._document.words, self._document.tags, self._get_class_mask
        starts_sentence = np.isin(np.arange(len(words) + 1), [0, *self._document.ends])
        # A capitalized word after a lower-case word, as where a heading is followed by body text.
        case_changes = (left.islower() and right.istitle() for left, right in pairwise(words))
        changes_case = np.array([False, *case_changes, False])
        continues_phrase = ~(starts_sentence | changes_case)
        separators = (word == "," or tag == "CC" for word, tag in zip(words, tags, strict=True))
        is_list_separator = np.array([*separators, False])
        follows = {
            code: has_class(code)[starts - 1] & continues_phrase[starts]
            for code in ("nN", "a", "p", "d")
        }
        precedes = {
            code: has_class(code)[ends] & continues_phrase[ends] for code in ("nN", "a", "d")
        }
        yield "whole", ~(follows["nN"] | follows["a"] | precedes["nN"])
        for code, values in follows.items():
            yield f"after_{_WORD_CLASS_NAMES[code]}", values
        for code, values in precedes.items():
            yield f"before_{_WORD_CLASS_NAMES[code]}", values
        yield "after_list_mark", is_list_separator[starts - 1] & ~starts_sentence[starts]
        yield "before_list_mark", is_list_separator[ends] | starts_sentence[ends]
        yield "before_of", np.array([*(word == "of" for word in words), False])[ends]
        for code in "Ndfgp":
            yield f"starts_with_{_WORD_CLASS_NAMES[code]}", has_class(code)[starts]
        for code in "Ndg":
            yield f"ends_with_{_WORD_CLASS_NAMES[code]}", has_class(code)[lasts]
        is_interior = (indices > starts[:, None]) & (indices < lasts[:, None])
        is_single_word = self._lengths == 1
        yield "verb_inside", (has_class("pg")[indices] & is_interior).any(axis=1)
        yield "filler_inside", (has_class("fd")[indices] & is_interior).any(axis=1)
        yield "possessive_inside", has_class("s")[indices].any(axis=1)
        yield "after_possessive", has_class("s")[starts - 1]
        yield "before_possessive", has_class("s")[ends]
        yield "capital_inside", self._sum_over_words(changes_case) > changes_case[starts]
        yield "name_then_noun", has_class("N")[starts] & has_class("n")[lasts]
        yield "one_name", is_single_word & has_class("N")[starts]
        yield "acronym", is_single_word & np.array([*map(str.isupper, words)])[starts]
        yield "hyphen", self._sum_over_words(np.array(["-" in word for word in words])) > 0

    def compute_attention_features(self, attention: Floats) -> NamedFeatures:
        yield "attention", self._sum_over_words(attention)
        yield "attention_first", attention[self._starts]
        yield "attention_last", attention[self._lasts]
        yield "attention_least", attention[self._word_indices].min(axis=1)

    def compute_lexical_features(self, statistics: WordStatistics) -> NamedFeatures:
        """Yield the features of position, length, rarity and word frequency."""
        lengths, rarity, sum_over_words = self._lengths, statistics.rarity, self._sum_over_words
        word_lengths = np.array([*map(len, self._document.words)])
        yield "position", np.log1p(self._starts / 10)
        yield "one_word", lengths == 1
        yield "three_words", lengths >= 3
        yield "words_past_three", (lengths - 3).clip(min=0)
        yield "characters", np.log(sum_over_words(word_lengths + 1) - 1)
        yield "pieces", np.log(sum_over_words(statistics.token_counts) / lengths)
        yield "rarity_least", rarity[self._word_indices].min(axis=1)
        yield "rarity_last", rarity[self._lasts]
        yield "one_word_rarity", np.where(lengths == 1, rarity[self._starts], 0)
        stem_ids = self._stem_ids
        _, first_indices, stem_counts = np.unique(stem_ids, return_index=True, return_counts=True)
        log_frequencies = np.log(stem_counts)[stem_ids]
        yield "word_count", sum_over_words(log_frequencies) / lengths
        yield "word_count_most", log_frequencies[self._word_indices].max(axis=1)
        yield "word_position", sum_over_words(np.log1p(first_indices / 10)[stem_ids]) / lengths

    def _sum_over_words(self, word_values: NDArray[Any]) -> Floats:
        return (word_values[self._word_indices] * self._word_mask).sum(axis=1)

    def _get_class_mask(self, codes: str) -> NDArray[np.bool_]:
        """Mark the words with a class in `codes`. A final False serves the indices -1 and n."""
        return np.append(np.isin(self._word_classes, [*codes]), False)
