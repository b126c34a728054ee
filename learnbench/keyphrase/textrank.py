from typing import Any

from learnbench.keyphrase._pke import PkeExtractor


class TextRank(PkeExtractor):
    """TextRank (Mihalcea and Tarau, 2004): phrases are runs of the top 33% of the words."""

    pke_class_name = "TextRank"

    def score_candidates(self, ranker: Any) -> None:
        ranker.candidate_weighting(top_percent=0.33)
