"""Embed question and KC text with a frozen encoder, and cache the embeddings on disk."""

import hashlib
import json
import re
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from learnbench.benchmark.filesystem import get_cache_directory, write_atomically
from learnbench.benchmark.pretrained.loading import load_transformer, resolve_revision

_BATCH_SIZE = 8
_SKIP_REMEDY = {"setting": "text_encoder", "alternative": "disable text with --set text_keys=false"}


def embed_texts(texts: list[str], encoder: str) -> Tensor:
    """Return (texts, d), the mean of the last hidden layer over each text's tokens.

    `encoder` is a directory, or a Hugging Face Hub name with an optional "@revision".
    """
    cache_key = json.dumps([_identify_weights(encoder), texts])
    digest = hashlib.sha256(cache_key.encode()).hexdigest()[:16]
    cache_path = get_cache_directory() / "text" / f"{digest}.npy"
    if not cache_path.exists():
        with torch.random.fork_rng(devices=[]):  # a cache miss must not advance the job's RNG
            embeddings = _encode_texts(texts, encoder)
        with write_atomically(cache_path) as temporary_path, temporary_path.open("wb") as file:
            np.save(file, embeddings.numpy())
    return torch.as_tensor(np.load(cache_path))


def _identify_weights(encoder: str) -> str:
    """Return "name@commit" for a Hub model, or "name@digest" for a directory."""
    if re.fullmatch(r".+@[0-9a-f]{40}", encoder) and not Path(encoder).expanduser().is_dir():
        return encoder  # a commit is immutable, so a cache hit needs no access to the Hub
    versions: dict[str, str] = {}
    resolve_revision(encoder, versions, **_SKIP_REMEDY)
    ((name, version),) = versions.items()
    return f"{name}@{version}"


@torch.no_grad()
def _encode_texts(texts: list[str], encoder: str) -> Tensor:
    tokenizer, network = load_transformer(encoder, {}, **_SKIP_REMEDY)
    max_tokens = min(512, network.config.max_position_embeddings)
    order = torch.tensor(list(map(len, texts))).argsort(stable=True)  # minimizes padding
    embeddings = []
    for indices in order.split(_BATCH_SIZE):
        batch = [texts[index] for index in indices.tolist()]
        tokens = tokenizer(
            batch, padding=True, truncation=True, max_length=max_tokens, return_tensors="pt"
        )
        mask = tokens["attention_mask"][..., None]
        embeddings.append((network(**tokens).last_hidden_state * mask).sum(dim=1) / mask.sum(dim=1))
    return torch.cat(embeddings)[order.argsort()]
