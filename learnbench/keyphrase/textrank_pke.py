from learnbench.keyphrase._pke import PKE_DEFAULTS_CAVEAT, PkeDefaultsConfig, PkeExtractor


class TextRankPke(PkeExtractor):
    """TextRank over stems, where every run of nouns and adjectives is a candidate."""

    Config = PkeDefaultsConfig
    caveat = PKE_DEFAULTS_CAVEAT
    pke_class_name = "TextRank"
