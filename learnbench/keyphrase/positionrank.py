from learnbench.keyphrase._pke import PkeExtractor


class PositionRank(PkeExtractor):
    """PositionRank (Florescu and Caragea, 2017): SingleRank, biased towards early words."""

    pke_class_name = "PositionRank"
