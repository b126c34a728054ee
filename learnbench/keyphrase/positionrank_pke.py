from learnbench.keyphrase._pke import PKE_DEFAULTS_CAVEAT, PkeDefaultsConfig
from learnbench.keyphrase.positionrank import PositionRank


class PositionRankPke(PositionRank):
    """PositionRank with pke's defaults: stemming, spaCy's stop words, no hyphen splitting."""

    Config = PkeDefaultsConfig
    caveat = PKE_DEFAULTS_CAVEAT
