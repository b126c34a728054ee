from learnbench.keyphrase._pke import PKE_DEFAULTS_CAVEAT, PkeDefaultsConfig
from learnbench.keyphrase.multipartiterank import MultipartiteRank


class MultipartiteRankPke(MultipartiteRank):
    """MultipartiteRank with pke's defaults: stemming, spaCy's stop words, no hyphen splitting."""

    Config = PkeDefaultsConfig
    caveat = PKE_DEFAULTS_CAVEAT
