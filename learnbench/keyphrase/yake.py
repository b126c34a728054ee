import re
from importlib import metadata

from learnbench.benchmark.keyphrase.contract import Extractor, Ranking
from learnbench.benchmark.keyphrase.documents import Document
from learnbench.benchmark.model import NoConfig
from learnbench.benchmark.registry.extras import require_extra

require_extra("yake", extra="pke")

_ALPHANUMERIC_TERM = re.compile(r"\b[A-Za-z]{2}[\w-]*[0-9]\w*")
_ESCAPED_CHARACTERS = "0123456789-"
_PLACEHOLDERS = "".join(map(chr, range(0x2C6, 0x2D1)))  # caseless modifier letters
_ESCAPE_TABLE = str.maketrans(_ESCAPED_CHARACTERS, _PLACEHOLDERS)
_UNESCAPE_TABLE = str.maketrans(_PLACEHOLDERS, _ESCAPED_CHARACTERS)


class Yake(Extractor[NoConfig]):
    """YAKE (Campos et al., 2020), from the authors' package, as in the EduKG paper's script.

    YAKE gives the best phrase the lowest score, so scores are negated. Departure: the package drops
    terms such as COVID-19, so their digits and hyphens are temporarily replaced with letters.
    """

    def load(self) -> None:
        import yake

        self.yake, self.versions["yake"] = yake, metadata.version("yake")

    def extract(self, document: Document, top: int) -> Ranking:
        text = _ALPHANUMERIC_TERM.sub(lambda term: term[0].translate(_ESCAPE_TABLE), document.text)
        keywords = self.yake.KeywordExtractor(top=top).extract_keywords(text)
        return [(phrase.translate(_UNESCAPE_TABLE), -score) for phrase, score in keywords]
