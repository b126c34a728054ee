from learnbench.keyphrase._pke import PkeExtractor, StemmedConfig


class TopicRank(PkeExtractor):
    """TopicRank (Bougouin et al., 2013): PageRank over clusters of candidates."""

    Config = StemmedConfig
    pke_class_name = "TopicRank"
    max_words = 20_000  # the run time is quadratic in the candidate count
