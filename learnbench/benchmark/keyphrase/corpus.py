"""A corpus of texts with gold phrases, and its JSON Lines file format."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from learnbench.benchmark.datasets.jsonl import JsonLinesFormat, make_corrupt_file_error
from learnbench.benchmark.keyphrase.documents import Document

FILE_FORMAT = JsonLinesFormat("corpus", 1)


@dataclass(frozen=True)
class Entry:
    """One labelled text. The field names are stored, and are part of the dataset digest."""

    id: str
    text: str
    gold: list[str]


@dataclass(frozen=True)
class Corpus:
    entries: Sequence[Entry]
    documents: Sequence[Document] = ()  # one per entry; empty if the corpus is not tagged
    tagger_version: str = ""

    def save(self, path: Path) -> None:
        counts = {
            "documents": len(self.entries),
            "words": sum(len(entry.text.split()) for entry in self.entries),
            "gold phrases": sum(len(entry.gold) for entry in self.entries),
        }
        header = {"counts": counts, "tagger": self.tagger_version}
        FILE_FORMAT.write(path, header, self.entries, derived_rows=self.documents)

    @staticmethod
    def load(path: Path) -> "Corpus":
        header, entries, documents = FILE_FORMAT.read_header(path), [], []
        for row in FILE_FORMAT.read_lines(path):
            if "gold" in row:
                entries.append(Entry(**row))
            elif "words" in row:
                for field_name in ("words", "tags", "pos", "lemmas"):
                    row[field_name] = [*map(sys.intern, row[field_name])]
                documents.append(Document(**row))
        entry_count = header["counts"]["documents"]
        document_count = entry_count if header["tagger"] else 0
        if (len(entries), len(documents)) != (entry_count, document_count):
            raise make_corrupt_file_error(path)
        return Corpus(entries, documents, header["tagger"])
