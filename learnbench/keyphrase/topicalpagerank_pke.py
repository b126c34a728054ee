from learnbench.keyphrase._pke import PKE_DEFAULTS_CAVEAT, PkeDefaultsConfig
from learnbench.keyphrase.topicalpagerank import TopicalPageRank


class TopicalPageRankPke(TopicalPageRank):
    """Topical PageRank with pke's defaults, but with LDA fitted on the corpus."""

    Config = PkeDefaultsConfig
    caveat = PKE_DEFAULTS_CAVEAT
