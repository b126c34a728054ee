"""Embed texts with a sentence-transformers model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from learnbench.benchmark.pretrained.loading import load_transformer, skip_on_load_error
from learnbench.benchmark.pretrained.onednn import prepare_for_inference

_SPECIAL_TOKEN_COUNT = 2


class SentenceEncoder:
    """Encodes texts as unit vectors."""

    def __init__(self, source: str, versions: dict[str, str], device: str) -> None:
        from sentence_transformers import SentenceTransformer

        with skip_on_load_error(source, versions) as (name, revision):
            network = SentenceTransformer(name, revision=revision, device=device)
        if not _has_loaded_all_weights(transformer := network[0].auto_model):
            load_transformer(
                source, versions, type(transformer).__name__
            )  # raises if any is missing
        self.network = prepare_for_inference(network.float(), device)
        self.max_tokens: int = self.network.max_seq_length

    def encode_truncated(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return (texts, dim) embeddings of the first `max_tokens` tokens of every text."""
        return self.network.encode(list(texts), normalize_embeddings=True, show_progress_bar=False)

    def encode_chunked(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return (texts, dim) embeddings: the length-weighted mean over every text's chunks."""
        chunks_by_text = [self.split_text(text) for text in texts]
        chunks = [chunk for text_chunks in chunks_by_text for chunk in text_chunks]
        weights = np.array([[1 + len(chunk)] for chunk in chunks], np.float32)
        offsets = np.cumsum([0, *map(len, chunks_by_text[:-1])])
        vectors = np.add.reduceat(self.encode_truncated(chunks) * weights, offsets)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors

    def split_text(self, text: str) -> list[str]:
        """Split `text` into chunks of at most `max_tokens` tokens, special tokens included."""
        max_content_tokens = self.max_tokens - _SPECIAL_TOKEN_COUNT
        if len(text) <= max_content_tokens:
            return [text]
        spans = self.network.tokenizer(
            text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )["offset_mapping"]
        starts = [0, *(start for start, _ in spans[max_content_tokens::max_content_tokens])]
        return [text[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]


def _has_loaded_all_weights(transformer: Any) -> bool:
    """Return whether transformers flagged every parameter but the pooler's as loaded.

    SentenceTransformer discards the list of missing weights. The flag is private, so False is not
    proof of a missing weight: the caller confirms it through the public API.
    """
    return all(
        getattr(parameter, "_is_hf_initialized", False)
        for name, parameter in transformer.named_parameters()
        if "pooler" not in name
    )
