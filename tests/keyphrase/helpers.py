import re
from collections import Counter

from learnbench.benchmark.keyphrase.documents import Document
from learnbench.benchmark.registry.discovery import list_installed_models
from tests.tiny_encoders import BIOLOGY_TEXT, HASHING_TEXT

EXTRACTORS = list_installed_models("keyphrase")
WORD_COUNTS = Counter(re.findall("[a-z]+", f"{HASHING_TEXT} {BIOLOGY_TEXT}".lower()))
WORD_COUNTS["the"] += 20_000


def parse_tagged_text(text):
    """Build a document from word/TAG tokens, such as "hash/NN", without the tagger."""
    words, tags = map(list, zip(*(token.rsplit("/", 1) for token in text.split()), strict=True))
    ends = [end for end, word in enumerate(words, start=1) if word == "." or end == len(words)]
    return Document(" ".join(words), words, tags, tags, words, ends)
