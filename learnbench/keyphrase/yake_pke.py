from learnbench.benchmark.keyphrase.contract import Ranking
from learnbench.benchmark.keyphrase.documents import Document
from learnbench.keyphrase._pke import PKE_DEFAULTS_CAVEAT, PkeDefaultsConfig, PkeExtractor


class YakePke(PkeExtractor):
    """pke's YAKE, with a window of 2 and no stop words inside phrases. Scores are negated."""

    Config = PkeDefaultsConfig
    caveat = PKE_DEFAULTS_CAVEAT
    pke_class_name = "YAKE"

    def extract(self, document: Document, top: int) -> Ranking:
        return [(phrase, -score) for phrase, score in super().extract(document, top)]
