"""Tests of individual extractors and their components, against reference values."""

import math
import re
import shutil

import numpy as np
import pytest
import torch
import transformers

from learnbench.benchmark.errors import LearnbenchError, Skip
from learnbench.benchmark.keyphrase.documents import Document, tag_texts
from learnbench.keyphrase._candidates import classify_words, find_first_spans, noun_phrases
from learnbench.keyphrase._encoder import Encoder
from learnbench.keyphrase._fusion_candidates import find_candidates
from learnbench.keyphrase._fusion_signals import compute_features, compute_word_statistics
from learnbench.keyphrase._fusion_weights import WEIGHTS
from learnbench.keyphrase._sif import (
    compute_corpus_weights,
    compute_sif_weights,
    get_singular_form,
    get_word_weights,
)
from learnbench.keyphrase._sifrank import split_into_segments
from tests.keyphrase.helpers import WORD_COUNTS, parse_tagged_text
from tests.tiny_encoders import BIOLOGY_TEXT, HASHING_TEXT


def test_noun_phrases_are_maximal_runs_within_a_sentence():
    document = parse_tagged_text(
        "other/JJ big/JJ data/NNS sets/NNS useful/JJ for/IN %/NN trees/NNS"
    )
    assert [*find_first_spans(document)] == ["big data sets", "trees"]
    document.ends.insert(0, 3)
    assert [*find_first_spans(document)] == ["big data", "sets", "trees"]


def test_rake_scores_degree_over_frequency(build_extractor):
    text = "Linear constraints of linear Diophantine equations, and constraints; one two three four"
    assert build_extractor("rake").extract(Document(f"{text}. Red green blue black."), 9) == [
        ("linear diophantine equations", 2.5 + 3 + 3),
        ("linear constraints", 2.5 + 1.5),
        ("constraints", 1.5),
    ]


def compute_reference_sifrank(config, document, word_weights, layers):
    """Compute SIFRank without batching, one segment at a time, with all layers of the encoder."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(config.encoder)
    network = transformers.AutoModel.from_pretrained(config.encoder).eval()
    vectors = []
    for start, end in split_into_segments(document):
        batch = tokenizer(document.words[start:end], is_split_into_words=True, return_tensors="pt")
        hidden_states = network(**batch, output_hidden_states=True).hidden_states
        token_vectors = torch.stack([hidden_states[layer][0] for layer in layers]).mean(dim=0)
        token_vectors, word_indices = token_vectors.detach().numpy(), np.array(batch.word_ids())
        vectors += [
            token_vectors[word_indices == index].mean(axis=0) for index in range(end - start)
        ]
    vectors = np.array(vectors)
    is_content = np.array([word_class != " " for word_class in classify_words(document)])
    if config.align:
        is_same_word = np.equal.outer(document.words, document.words) & is_content
        vectors = is_same_word @ vectors / is_same_word.sum(axis=1, keepdims=True).clip(min=1)
    vectors = vectors * word_weights[:, None]
    document_vector, scores, biases = vectors[is_content].sum(axis=0), {}, {}
    for index, (start, end) in enumerate(noun_phrases(document)):
        vector = vectors[start:end].sum(axis=0)
        if end == start + 1:
            phrase = get_singular_form(document, start)
        else:
            phrase = document.phrase(start, end).lower()
        cosine = vector @ document_vector / np.linalg.norm(vector) / np.linalg.norm(document_vector)
        scores.setdefault(phrase, []).append(0.5 + 0.5 * cosine)
        biases.setdefault(phrase, math.exp(1 / (index + 4.4)) if config.position else 1)
    mean_bias = np.mean([*biases.values()])
    return {phrase: np.mean(scores[phrase]) * biases[phrase] / mean_bias for phrase in scores}


@pytest.mark.parametrize(
    ("model_name", "settings", "layers"),
    [
        ("sifrank", {}, [3, 5]),
        ("sifrank", {"layers": "all", "align": True}, [1, 2, 3, 4, 5, 6]),
        ("sifrank-plus", {"layers": "0"}, [0]),
        ("sifrank-squeezebert", {}, [3, 5]),
        ("sifrank-plus-squeezebert", {}, [0, 1]),
    ],
)
def test_sifrank_matches_reference(model_name, settings, layers, build_extractor, tagger):
    extractor = build_extractor(model_name, **settings)
    documents = tag_texts([HASHING_TEXT, BIOLOGY_TEXT])
    extractor.fit(documents)
    config, document = extractor.config, documents[0]
    weights = config.general * get_word_weights(document, compute_sif_weights(WORD_COUNTS))
    weights += (1 - config.general) * get_word_weights(document, compute_corpus_weights(documents))
    expected = compute_reference_sifrank(config, document, weights, layers)
    assert len(expected) > 8
    assert dict(extractor.extract_many(documents, 99)[0]) == pytest.approx(expected, abs=1e-4)
    assert len(extractor.encoder.network.encoder.state_dict()) == 16 * max(1, *layers)


def test_sif_weights_of_frequent_rare_and_unknown_words():
    document = parse_tagged_text("the/DT rare/JJ unknown/JJ xy/NN")
    weights = compute_sif_weights({"the": 99_973, "rare": 27})
    assert get_word_weights(document, weights) == pytest.approx([2.7e-4, 0.5, 0.5, 0], rel=1e-3)


def test_encoder_encodes_every_token_once_within_the_length_limit(tiny_encoder):
    encoder = Encoder(tiny_encoder("bert"), {}, "cpu")
    word_tokens = encoder.tokenize_words([*HASHING_TEXT.split() * 9, "x" * 90, "\ufffd"])
    batches = list(encoder.encode_spans(word_tokens, [(0, 7), (7, len(word_tokens))]))
    assert max(mask.size(1) for _, mask, _ in batches) <= 128
    word_indices = torch.cat([indices[indices >= 0] for _, _, indices in batches])
    assert word_indices.bincount().tolist() == [*map(len, word_tokens)]


def test_promptrank_single_pass_matches_one_pass_per_phrase(build_extractor):
    extractor = build_extractor("promptrank")
    network = transformers.T5ForConditionalGeneration.from_pretrained(extractor.config.encoder)
    input_ids = extractor.tokenizer(HASHING_TEXT)["input_ids"]
    texts = ["This book mainly talks about", "hash table", "a", "open addressing"]
    prompt_ids, *phrase_tokens = extractor.tokenizer(texts, add_special_tokens=False)["input_ids"]
    expected = []
    for token_ids in phrase_tokens:
        labels = torch.tensor([prompt_ids + token_ids])
        logits = network.eval()(input_ids=torch.tensor([input_ids]), labels=labels).logits
        log_probabilities = logits.log_softmax(dim=-1).gather(2, labels[..., None])
        expected.append(log_probabilities[0, len(prompt_ids) :].sum().item())
    actual = extractor.compute_log_probabilities(input_ids, phrase_tokens)
    assert actual == pytest.approx(expected, abs=1e-3)


def test_fusion_rank_computes_a_feature_for_every_weight(build_extractor):
    document = parse_tagged_text(
        "new/JJ hash/NN tables/NNS of/IN Java/NNP ./. A/DT hash/NN table/NN"
    )
    candidates = find_candidates(document)
    (statistics,) = compute_word_statistics(build_extractor("fusion-rank").encoder, [document])
    features = compute_features(document, candidates, statistics)
    assert [*features] == [*WEIGHTS]
    first_indices = np.unique(candidates.phrase_ids, return_index=True)[1]
    starts, ends = candidates.starts[first_indices], candidates.ends[first_indices]
    phrases = [*map(document.phrase, starts, ends, strict=True)]
    assert phrases == ["new hash", "new hash tables", "hash", "hash tables", "tables", "Java"]
    assert features["whole"].tolist() == [0, 1, 0, 1, 0, 1]
    assert np.exp(features["count"]) == pytest.approx([1, 1, 2, 2, 2, 1])
    assert features["before_of"].tolist() == [0, 1, 0, 0.5, 0.5, 0]
    assert features["starts_with_filler"].tolist() == [1, 1, 0, 0, 0, 0]


def test_fusion_rank_candidates_include_single_letters_and_proper_noun_possessives():
    document = parse_tagged_text(
        "T/NN cells/NNS and/CC Ohm/NNP 's/POS law/NN in/IN a/DT cat/NN 's/POS ear/NN"
    )
    candidates = find_candidates(document)
    phrases = {*map(document.phrase, candidates.starts, candidates.ends, strict=True)}
    assert phrases == {"T", "T cells", "cells", "Ohm", "Ohm's law", "law", "cat", "ear"}


def test_local_encoder_is_versioned_by_content_digest(build_extractor):
    assert re.fullmatch("sha256:[0-9a-f]{16}", *build_extractor("sifrank").versions.values())


def test_unusable_encoder_is_rejected(build_extractor, tiny_encoder, tmp_path):
    directory = shutil.copytree(tiny_encoder("bert"), tmp_path / "missing-layer")
    config = transformers.AutoConfig.from_pretrained(directory, num_hidden_layers=7)
    config.save_pretrained(directory)
    with pytest.raises(Skip, match="no weights for"):
        build_extractor("sifrank", encoder=str(directory))
    with pytest.raises(Skip, match="cannot be loaded"):
        build_extractor("sifrank", encoder=str(tmp_path))
    with pytest.raises(LearnbenchError, match="has layers 0 to 6"):
        build_extractor("sifrank", layers="7")
