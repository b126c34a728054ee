from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from learnbench.benchmark.keyphrase.contract import Extractor, Ranking
from learnbench.benchmark.keyphrase.documents import Document
from learnbench.benchmark.pretrained.loading import MINILM, make_encoder_field
from learnbench.keyphrase._encoder import Encoder
from learnbench.keyphrase._fusion_candidates import Candidates, Ints, find_candidates
from learnbench.keyphrase._fusion_signals import (
    Floats,
    WordStatistics,
    compute_features,
    compute_word_statistics,
)
from learnbench.keyphrase._fusion_weights import WEIGHTS

_INTERPOLATION_RANGE = 250, 500  # the word counts for the short-text and the long-text weights
_OVERLAP_PENALTY = 0.7  # for a phrase whose occurrences all overlap selected phrases
_SHORTLIST_FACTOR = 4  # the shortlist's length, as a multiple of the requested phrase count


@dataclass(frozen=True, kw_only=True)
class FusionRankConfig:
    encoder: str = make_encoder_field(MINILM)  # the weights were fitted with the default encoder


class FusionRank(Extractor[FusionRankConfig]):
    """learnbench's extractor: a weighted sum of attention, position, frequency, rarity and syntax.

    The text is encoded once. The weights are from two logistic regressions on development data, for
    short texts and for long texts. docs/keyphrases.md describes the method.
    """

    Config = FusionRankConfig
    caveat = "weights from labels"

    def load(self) -> None:
        source, device = self.config.encoder, self.context.device
        self.encoder = Encoder(
            source, self.versions, device, max_tokens=256, attn_implementation="eager"
        )

    def extract_many(self, documents: Sequence[Document], top: int) -> list[Ranking]:
        pairs = zip(documents, compute_word_statistics(self.encoder, documents), strict=True)
        return [_rank_phrases(document, statistics, top) for document, statistics in pairs]


def _rank_phrases(document: Document, statistics: WordStatistics, top: int) -> Ranking:
    candidates = find_candidates(document)
    if not len(candidates.phrase_ids):
        return []
    features = compute_features(document, candidates, statistics)
    word_count = len(document.words)
    weights = [np.interp(word_count, _INTERPOLATION_RANGE, WEIGHTS[name]) for name in features]
    scores = np.array(weights) @ np.array([*features.values()])
    return _select_phrases(document, candidates, scores, top)


def _select_phrases(
    document: Document, candidates: Candidates, scores: Floats, top: int
) -> Ranking:
    """Select `top` phrases greedily, with a penalty for overlap with the selected phrases."""
    shortlist = np.argsort(-scores, kind="stable")[: _SHORTLIST_FACTOR * max(top, 50)]
    is_shortlisted = np.isin(candidates.phrase_ids, shortlist)
    starts, ends = candidates.starts[is_shortlisted], candidates.ends[is_shortlisted]
    phrase_ids, phrase_indices = np.unique(
        candidates.phrase_ids[is_shortlisted], return_inverse=True
    )
    scores, occurrence_counts = scores[phrase_ids], np.bincount(phrase_indices)
    has_overlap = np.zeros(len(phrase_indices), bool)
    ranking = []
    for _ in range(min(top, len(phrase_ids))):
        penalties = _OVERLAP_PENALTY * np.bincount(phrase_indices, has_overlap) / occurrence_counts
        penalized_scores = scores - penalties
        best_index = penalized_scores.argmax()
        is_best = phrase_indices == best_index
        best_starts, best_ends = starts[is_best], ends[is_best]
        phrase = _get_most_common_form(document, best_starts, best_ends)
        ranking.append((phrase, float(penalized_scores[best_index])))
        scores[best_index] = -np.inf
        # The occurrences of a phrase have equal lengths, so a span overlaps one of them exactly if
        # the span overlaps the last occurrence that starts before the span's end.
        last_indices = np.searchsorted(best_starts, ends) - 1
        has_overlap |= (last_indices >= 0) & (best_ends[last_indices] > starts)
    return ranking


def _get_most_common_form(document: Document, starts: Ints, ends: Ints) -> str:
    """Return the most frequent surface form of the spans. Fewer capitals break a tie."""
    form_counts = Counter(map(document.phrase, starts, ends, strict=True))
    return max(form_counts, key=lambda form: (form_counts[form], -sum(map(str.isupper, form))))
