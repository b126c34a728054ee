"""`learnbench.keyphrases` and the `keyphrases` command."""

import json
from pathlib import Path

import pytest

import learnbench
from learnbench import LearnbenchError
from tests.pdf_fixtures import write_slides_pdf
from tests.tiny_encoders import HASHING_TEXT


def test_command_prints_phrases_and_scores(invoke_cli, tagger):
    Path("notes.txt").write_text(HASHING_TEXT)
    command = "keyphrases", "notes.txt", "--model=first-seen", "--top=1"
    result = invoke_cli(*command, "--format=json")
    assert json.loads(result.stdout) == [{"phrase": "hash table", "score": 0.5}]
    assert invoke_cli(*command).stdout == "  0.500  hash table\n"


def test_command_rejects_a_missing_file(invoke_cli):
    result = invoke_cli("keyphrases", "absent.txt")
    assert result.returncode == 2
    assert "no such file" in result.stderr


def test_pdf_path_is_read_as_a_pdf(tagger):
    keyphrases = learnbench.keyphrases(write_slides_pdf("Slides.PDF"), model="first-seen")
    assert "hash function" in [keyphrase.phrase for keyphrase in keyphrases]


def test_file_name_passed_as_str_is_rejected():
    with pytest.raises(LearnbenchError, match=r"pass Path\('notes.txt'\)"):
        learnbench.keyphrases("notes.txt")


def test_non_english_text_logs_a_warning(caplog, tagger):
    learnbench.keyphrases(HASHING_TEXT, model="first-seen")
    assert "English" not in caplog.text
    learnbench.keyphrases("Die Photosynthese findet in den Chloroplasten statt. " * 5, model="rake")
    assert "does not appear to be English" in caplog.text


@pytest.mark.parametrize("make_collection", [set, list, iter, " ".join])
def test_stop_words_accept_any_iterable(make_collection, tagger):
    stop_words = make_collection(["Hash", "key"])
    keyphrases = learnbench.keyphrases(
        HASHING_TEXT, model="first-seen", stop_words=stop_words, top=3
    )
    assert [keyphrase.phrase for keyphrase in keyphrases] == ["table", "array", "buckets"]


def test_stop_words_match_by_lemma_and_not_by_stem(tagger):
    keyphrases = learnbench.keyphrases(
        "The universe expands.", model="first-seen", stop_words="university"
    )
    assert keyphrases[0].phrase == "universe"


@pytest.mark.parametrize(
    ("model_name", "max_words"), [("fusion-rank", 2_000_000), ("topicrank", 20_000)]
)
def test_oversized_text_is_rejected_before_tagging(model_name, max_words, monkeypatch, tagger):
    monkeypatch.setattr("learnbench.keyphrase.inference.extraction.tag_texts", None)
    with pytest.raises(LearnbenchError, match=f"over {max_words:,} words"):
        learnbench.keyphrases("a " * (max_words + 1), model=model_name)
