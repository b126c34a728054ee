from learnbench.benchmark.keyphrase.contract import Extractor, Ranking, best
from learnbench.benchmark.keyphrase.documents import Document
from learnbench.benchmark.model import NoConfig
from learnbench.keyphrase._candidates import find_first_spans


class LongestFirst(Extractor[NoConfig]):
    """SIFRank's candidates, ranked by character count."""

    caveat = "control"

    def extract(self, document: Document, top: int) -> Ranking:
        return best({phrase: len(phrase) for phrase in find_first_spans(document)}, top)
