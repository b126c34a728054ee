from learnbench.keyphrase._pke import PKE_DEFAULTS_CAVEAT, PkeDefaultsConfig
from learnbench.keyphrase.topicrank import TopicRank


class TopicRankPke(TopicRank):
    """TopicRank with pke's defaults: stemming, spaCy's stop words, no hyphen splitting."""

    Config = PkeDefaultsConfig
    caveat = PKE_DEFAULTS_CAVEAT
