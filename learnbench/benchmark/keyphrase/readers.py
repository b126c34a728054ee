"""Read the built-in corpus, and the public corpora with the EduKG paper's preprocessing."""

import io
import re
import tarfile
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from learnbench.benchmark.keyphrase.corpus import Corpus, Entry
from learnbench.benchmark.keyphrase.importer import read_corpus


def read_lessons(paths: Sequence[Path]) -> Corpus:
    return read_corpus(paths[0])


def read_inspec_test(paths: Sequence[Path]) -> Corpus:
    return _read_inspec_split(paths, "Test")


def read_inspec_validation(paths: Sequence[Path]) -> Corpus:
    return _read_inspec_split(paths, "Validation")


def read_inspec_training(paths: Sequence[Path]) -> Corpus:
    return _read_inspec_split(paths, "Training")


def _read_inspec_split(paths: Sequence[Path], split: str) -> Corpus:
    with tarfile.open(paths[0]) as archive:
        split_file = archive.extractfile(f"Hulth2003/{split}.zip")
        assert split_file is not None
        file_pairs = _read_file_pairs(io.BytesIO(split_file.read()), ".abstr", ".uncontr")
    # A semicolon without a space can be part of a phrase, as in "(0;1)-matrices".
    return Corpus(
        [
            Entry(document_id, _clean_text(text), _collapse_whitespace(gold_text).split("; "))
            for document_id, text, gold_text in file_pairs
        ]
    )


def read_liaad_corpus(paths: Sequence[Path]) -> Corpus:
    """Read SemEval2017 or KPCrowd: per document, a .txt file and a .key file of phrase lines."""
    entries = []
    for document_id, text, gold_text in _read_file_pairs(paths[0], ".txt", ".key"):
        gold = [*filter(None, map(_collapse_whitespace, gold_text.split("\n")))]
        entries.append(Entry(document_id, _clean_text(text), gold))
    return Corpus(entries)


def read_duc2001(paths: Sequence[Path]) -> Corpus:
    contents = {path.name: path.read_text(encoding="utf-8") for path in paths}
    annotations = dict(line.split("@") for line in contents.pop("annotations.txt").splitlines())
    entries = []
    for document_id, markup in sorted(contents.items()):
        body = re.sub("</?P>", " ", markup.partition("<TEXT>")[2].partition("</TEXT>")[0])
        gold = [*map(_collapse_whitespace, annotations[document_id].split(";")[:-1])]
        entries.append(Entry(document_id, _clean_text(body), gold))
    return Corpus(entries)


def _read_file_pairs(
    zip_file: Path | io.BytesIO, text_suffix: str, gold_suffix: str
) -> Iterator[tuple[str, str, str]]:
    """Yield (document id, content of the text file, content of the gold file), sorted by id."""
    with zipfile.ZipFile(zip_file) as archive:
        contents = {PurePosixPath(name).name: archive.read(name) for name in archive.namelist()}
    stems = sorted(
        name.removesuffix(gold_suffix) for name in contents if name.endswith(gold_suffix)
    )
    for stem in stems:
        yield stem, contents[stem + text_suffix].decode(), contents[stem + gold_suffix].decode()


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


def _clean_text(text: str) -> str:
    return _collapse_whitespace(re.sub(r"[<>\[\]{}]", " ", text))
