from dataclasses import dataclass, fields

import pytest

from learnbench.benchmark.errors import Skip
from learnbench.benchmark.pretrained.loading import (
    BERT,
    MINILM,
    compute_directory_digests,
    load_transformer,
    make_encoder_field,
)


@dataclass
class Config:
    encoder: str = make_encoder_field(MINILM)
    text_encoder: str = make_encoder_field(BERT, labeled=False)


def test_unlabeled_encoder_field_has_a_content_digest(tmp_path):
    assert [field.metadata.get("label") for field in fields(Config)] == ["all-MiniLM-L6-v2", None]
    assert compute_directory_digests(Config()) == {}
    config = Config(text_encoder=str(tmp_path))
    empty_digest = compute_directory_digests(config)["text_encoder_files"]
    (tmp_path / "model.safetensors").write_text("weights")
    assert compute_directory_digests(config)["text_encoder_files"] != empty_digest


def test_load_error_names_the_setting(tmp_path):
    with pytest.raises(Skip, match=r"cannot be loaded .* --set encoder=DIRECTORY$"):
        load_transformer(str(tmp_path), {})
    with pytest.raises(Skip, match=r"--set text_encoder=DIRECTORY, or disable text$"):
        load_transformer(str(tmp_path), {}, setting="text_encoder", alternative="disable text")
