"""TGMN's text encoder: the embeddings, their disk cache, and the job version."""

import hashlib
import json
import shutil
from dataclasses import asdict
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from learnbench.benchmark.errors import Skip
from learnbench.benchmark.filesystem import get_cache_directory
from learnbench.benchmark.registry.discovery import list_installed_models
from learnbench.benchmark.registry.inspection import inspect_models
from learnbench.tgmn import _text_embeddings
from learnbench.tgmn._text_embeddings import embed_texts
from learnbench.tgmn.tgmn import TGMN
from tests.helpers import make_record

TEXTS = ["hash " * count + "table" for count in (9, 0, 700, 3)] + [""]


@pytest.fixture
def encoder_directory(tiny_encoder, tmp_path):
    """Return a copy of the tiny BERT, which a test may modify."""
    return shutil.copytree(tiny_encoder("bert"), tmp_path / "bert")


def replace_weights(directory):
    path = directory / "model.safetensors"
    weights = {name: 2 * tensor for name, tensor in load_file(path).items()}
    save_file(weights, directory / "new", metadata={"format": "pt"})
    (directory / "new").replace(path)


def inspect_tgmn(**settings):
    model_file = list_installed_models("kt")["tgmn"]
    (model_info,) = inspect_models([model_file], "cpu", settings)
    return model_info


def test_an_embedding_is_independent_of_its_batch(encoder_directory):
    batched, single = (embed_texts(texts, str(encoder_directory)) for texts in (TEXTS, TEXTS[1:2]))
    torch.testing.assert_close(batched[1:2], single, atol=1e-5, rtol=0)


def test_a_cache_hit_does_not_load_the_encoder(encoder_directory, monkeypatch):
    rng_state = torch.get_rng_state()
    expected = embed_texts(TEXTS, str(encoder_directory))
    assert torch.equal(torch.get_rng_state(), rng_state)
    monkeypatch.delattr(_text_embeddings, "load_transformer")
    assert torch.equal(embed_texts(TEXTS, str(encoder_directory)), expected)


def test_new_weights_in_the_directory_change_the_embeddings(encoder_directory):
    original = embed_texts(TEXTS, str(encoder_directory))
    replace_weights(encoder_directory)
    assert not torch.allclose(embed_texts(TEXTS, str(encoder_directory)), original)


def test_new_weights_in_the_directory_change_the_job_version(encoder_directory):
    def compute_job_version():
        model_info = inspect_tgmn(text_encoder=str(encoder_directory))
        return make_record("tgmn", config=model_info.config).job.version

    original = compute_job_version()
    assert compute_job_version() == original
    replace_weights(encoder_directory)
    assert compute_job_version() != original


def test_a_new_commit_on_the_hub_changes_the_cache_key(tmp_path, monkeypatch):
    for value, commit in enumerate(["a" * 40, "b" * 40]):
        config_path, expected = tmp_path / commit / "config.json", torch.tensor([[float(value)]])
        monkeypatch.setattr("huggingface_hub.hf_hub_download", Mock(return_value=config_path))
        monkeypatch.setattr(_text_embeddings, "_encode_texts", Mock(return_value=expected))
        assert torch.equal(embed_texts(["text"], "owner/model"), expected)


def test_the_default_encoder_adds_no_label_and_no_digest():
    model_info = inspect_tgmn()
    assert model_info.caveat == ""
    assert model_info.config == asdict(TGMN.create_config("cpu"))


def test_the_default_encoder_reads_the_cache_of_release_0_3_without_the_hub(monkeypatch):
    encoder = "google-bert/bert-base-uncased@86b5e0934494bd15c9632b12f734a8a67f723594"
    digest = hashlib.sha256(json.dumps([encoder, ["text"]]).encode()).hexdigest()[:16]
    (get_cache_directory() / "text").mkdir(parents=True)
    np.save(get_cache_directory() / "text" / f"{digest}.npy", np.array([[1, 2]], np.float32))
    for name in ("load_transformer", "resolve_revision"):
        monkeypatch.delattr(_text_embeddings, name)
    assert embed_texts(["text"], TGMN.create_config("cpu").text_encoder).tolist() == [[1, 2]]


def test_a_load_failure_raises_skip_with_both_remedies(encoder_directory):
    (encoder_directory / "model.safetensors").unlink()
    with pytest.raises(Skip, match=r"text_encoder=DIRECTORY.*text_keys=false"):
        embed_texts(TEXTS, str(encoder_directory))
