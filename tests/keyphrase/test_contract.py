"""The tests that run on every installed extractor."""

from functools import cache

import pytest
import torch

import learnbench
from learnbench.benchmark.execution.runtime import select_gpu
from learnbench.benchmark.keyphrase.documents import tag_texts
from learnbench.benchmark.keyphrase.protocol import extract_validated_rankings
from learnbench.benchmark.keyphrase.stemming import stem_phrase
from tests.keyphrase.helpers import EXTRACTORS, parse_tagged_text
from tests.tiny_encoders import BIOLOGY_TEXT, HASHING_TEXT

tag_texts_cached = cache(tag_texts)


@pytest.fixture(scope="module")
def shared_home(tmp_path_factory):
    """A LEARNBENCH_HOME in which the built-in corpus is tagged once for all extractors."""
    return tmp_path_factory.mktemp("home")


@pytest.mark.parametrize("model_name", EXTRACTORS)
def test_ranking_is_sorted_and_independent_of_the_batch(model_name, build_extractor, tagger):
    documents = tag_texts_cached(
        (HASHING_TEXT, "", BIOLOGY_TEXT, "It is.", "Photosynthesis", "... 1 2 3 ?!", "tree " * 40)
    )
    extractor = build_extractor(model_name)
    assert type(extractor).__doc__
    extractor.fit(documents)
    batch_rankings = extract_validated_rankings(extractor, documents, 5)
    assert len(batch_rankings[0]) >= 3
    assert batch_rankings[1] == []
    assert len(batch_rankings[4]) <= 1
    for document, batch_ranking in zip(documents, batch_rankings, strict=True):
        (single_ranking,) = extract_validated_rankings(extractor, [document], 5)
        assert dict(single_ranking) == pytest.approx(dict(batch_ranking), abs=2e-4)
        scores = [score for _, score in batch_ranking]
        assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize("model_name", EXTRACTORS)
def test_alphanumeric_terms_are_not_split_and_stems_are_unique(
    model_name, get_tiny_settings, shared_home, monkeypatch, tagger
):
    monkeypatch.setenv("LEARNBENCH_HOME", str(shared_home))
    text = "COVID-19 is what they fear. Vaccines are here, and a vaccine is for COVID-19. " * 2
    text += "It is in the air, or on a hand, a door, a cup or a desk. COVID-19 is not gone. "
    text += "It is SARS-CoV-2 that we fear, and SARS-CoV-2 is here. " * 2
    settings = get_tiny_settings(model_name)
    keyphrases = learnbench.keyphrases(text, model=model_name, settings=settings, top=60)
    phrases = [keyphrase.phrase.lower() for keyphrase in keyphrases]
    assert "covid-19" in phrases
    assert "sars-cov-2" in phrases or model_name == "textrank"  # keeps only 33% of the words
    assert not {"covid", "sars"} & {*phrases}
    assert len(set(map(stem_phrase, phrases))) == len(phrases)


@pytest.mark.parametrize("model_name", EXTRACTORS)
def test_long_text_is_read_fully_or_truncation_is_noted(model_name, build_extractor, tagger):
    long_text = f"{HASHING_TEXT} " * 12 + "At last we come to the zebra crossing. " * 12
    documents = tag_texts_cached((long_text, BIOLOGY_TEXT))
    extractor = build_extractor(model_name)
    extractor.fit(documents)
    phrases = [phrase.lower() for phrase, _ in extractor.extract(documents[0], 200)]
    assert extractor.notes or model_name not in ("keybert", "promptrank")
    assert extractor.notes or model_name == "textrank" or "zebra crossing" in phrases


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize(
    "model_name",
    ["embedrank", "fusion-rank", "keybert", "promptrank", "sifrank", "sifrank-squeezebert"],
)
def test_cuda_scores_match_cpu_scores(model_name, build_extractor, monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    select_gpu(0)
    document = parse_tagged_text(
        "A/DT hash/NN table/NN has/VBZ free/JJ slots/NNS and/CC keys/NNS ./."
    )
    cpu_scores = dict(build_extractor(model_name, "cpu").extract(document, 30))
    cuda_scores = dict(build_extractor(model_name, "cuda").extract(document, 30))
    assert len(cpu_scores) >= 3
    assert cuda_scores == pytest.approx(cpu_scores, rel=1e-3, abs=1e-3)
