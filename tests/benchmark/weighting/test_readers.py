"""FOLDOC, CCI and the import of CCI's transcripts, on the real data."""

import csv
from functools import cache
from pathlib import Path

import pytest

import learnbench
from learnbench import LearnbenchError
from learnbench.benchmark.weighting import readers
from learnbench.benchmark.weighting.collection import Collection
from learnbench.benchmark.weighting.sources import DATASET_STORE, FOLDOC_FILES, fetch_files

read_foldoc_cached = cache(readers.read_foldoc)


@pytest.fixture(autouse=True)
def cached_foldoc(data_mirror, monkeypatch):
    """Parse and index FOLDOC once for all tests of this module."""
    monkeypatch.setattr(readers, "read_foldoc", lambda paths: read_foldoc_cached(tuple(paths)))


def test_foldoc_has_expected_counts():
    dictionary = readers.read_foldoc(fetch_files(FOLDOC_FILES))
    assert (len(dictionary.entries), len(dictionary.concepts)) == (15_212, 11_652)
    all_neighbours = dictionary.expand_concepts(dictionary.concepts).values()
    assert sum(len(neighbours.related) for neighbours in all_neighbours) == 45_766


def test_cf_on_cci_is_close_to_the_paper_and_labelled_as_an_adaptation(disable_mlflow):
    tables = learnbench.run("weighting", models="cf", datasets="cci").tables
    (row,) = tables[0].to_dicts()
    assert row["precision"] == pytest.approx(row["reported_precision"], abs=0.01)
    for output_format in ("text", "markdown", "csv", "latex", "json"):
        assert "adaptation" in learnbench.render(tables, output_format)
    assert "Reported F1@3" in learnbench.render(tables)


def test_transcripts_add_text_and_contextual_scores_to_cci(data_mirror):
    with next(data_mirror.glob("weighting/cci/*resources.csv")).open() as file:
        lecture_rows = list(csv.DictReader(file))
    for row in lecture_rows:
        course_directory = Path("texts", row["course_code"])
        course_directory.mkdir(parents=True, exist_ok=True)
        (course_directory / row["transcript_en"]).write_text(f"ASCII in {row['title']}")
    with pytest.raises(LearnbenchError, match=r"4 of the 96 lectures .* as 5555\.txt"):
        learnbench.import_transcripts("texts", "cci-full")
    for lecture_id in (5555, 5556, 5561, 5568):
        Path(f"texts/{lecture_id}.txt").write_text("A loop")
    learnbench.import_transcripts("texts", "cci-full")
    material = Collection.load(DATASET_STORE.get_path("cci-full")).examples[0].material
    assert material.text == f"ASCII in {lecture_rows[0]['title']}"
    link = material.nodes["American Standard Code for Information Interchange"].link
    assert (link.mentions, link.first, link.context > 0) == (9, 0, True)
    assert "adaptation" in DATASET_STORE.prepare("cci-full").caveat
    # Another course has a file with the same name, which must not be used instead.
    Path("texts/ruby-on-rails-intro/01_classes.en.txt").unlink()
    with pytest.raises(LearnbenchError, match=r"as 4717\.txt"):
        learnbench.import_transcripts("texts", "incomplete")
