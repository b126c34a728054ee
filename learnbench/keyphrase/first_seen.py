from learnbench.benchmark.keyphrase.contract import Extractor, Ranking, best
from learnbench.benchmark.keyphrase.documents import Document
from learnbench.benchmark.model import NoConfig
from learnbench.keyphrase._candidates import find_first_spans


class FirstSeen(Extractor[NoConfig]):
    """SIFRank's candidates, ranked by first occurrence."""

    caveat = "control"

    def extract(self, document: Document, top: int) -> Ranking:
        spans = find_first_spans(document)
        return best({phrase: 1 / (1 + start) for phrase, (start, _) in spans.items()}, top)
