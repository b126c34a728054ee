from learnbench.keyphrase._pke import PkeExtractor


class SingleRank(PkeExtractor):
    """SingleRank (Wan and Xiao, 2008): PageRank over word co-occurrences in a window of 10."""

    pke_class_name = "SingleRank"
