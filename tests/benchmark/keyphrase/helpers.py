"""Write sample corpora and extractor files to the working directory."""

import json
import textwrap
from pathlib import Path

from tests.tiny_encoders import BIOLOGY_TEXT, HASHING_TEXT

SAMPLE_DOCUMENTS = [
    {"id": "a", "text": HASHING_TEXT, "keyphrases": ["hash table", "load factor", "absent phrase"]},
    {"id": "b", "text": BIOLOGY_TEXT, "keyphrases": ["Calvin cycle"]},
]


def write_corpus_file(documents=SAMPLE_DOCUMENTS):
    path = Path("custom.jsonl")
    path.write_text("".join(f"{json.dumps(document)}\n" for document in documents))
    return path


def write_extractor_file(extract_body, model_name="custom"):
    """Write an extractor whose `extract` has `extract_body`, starting on line 4."""
    path = Path(f"{model_name}.py")
    path.write_text(
        "from learnbench.benchmark.keyphrase.contract import Extractor\n"
        "class Custom(Extractor):\n"
        f"    def extract(self, document, top):\n{textwrap.indent(extract_body, ' ' * 8)}\n"
    )
    return path
