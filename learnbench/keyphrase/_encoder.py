"""Run a transformer encoder on spans of words, in batches of similar length."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from learnbench.benchmark.pretrained.loading import load_transformer
from learnbench.benchmark.pretrained.onednn import prepare_for_inference
from learnbench.keyphrase._candidates import Span

_MAX_BATCH_TOKENS = 1_024  # padding included
_MAX_WORD_TOKENS = 24  # a longer word is truncated


class Encoder:
    """A Hugging Face encoder that tracks the word index of each subword token.

    Args:
        source: a hub name or a local directory.
        versions: receives the revision of `source`.
        device: the torch device.
        max_layers: if set, the transformer blocks after this many are removed.
        max_tokens: the maximum sequence length, special tokens included.
        options: keyword arguments for `from_pretrained`.
    """

    def __init__(
        self,
        source: str,
        versions: dict[str, str],
        device: str,
        *,
        max_layers: int | None = None,
        max_tokens: int = 512,
        **options: Any,
    ) -> None:
        self.tokenizer, network = load_transformer(source, versions, **options)
        self.layer_count: int = network.config.num_hidden_layers  # before any are removed
        if max_layers is not None:
            for module in list(network.modules()):
                if isinstance(module, nn.ModuleList) and len(module) == self.layer_count:
                    del module[max(1, max_layers) :]
        self.network, self.device = prepare_for_inference(network, device), device
        sample = self.tokenizer("a", return_special_tokens_mask=True)
        content_indices = [
            index for index, special in enumerate(sample["special_tokens_mask"]) if not special
        ]
        self._prefix_ids = sample["input_ids"][: content_indices[0]]
        self._suffix_ids = sample["input_ids"][content_indices[-1] + 1 :]
        max_tokens = min(max_tokens, getattr(network.config, "max_position_embeddings", max_tokens))
        self._max_content_tokens = max_tokens - len(self._prefix_ids) - len(self._suffix_ids)

    def tokenize_words(self, words: Sequence[str]) -> list[list[int]]:
        """Return a non-empty list of token ids for each word."""
        if not words:
            return []
        distinct_words = list(dict.fromkeys(words))
        # In a byte-level vocabulary, a leading space marks the start of a word.
        texts = [f" {word}" for word in distinct_words]
        token_ids = self.tokenizer(texts, add_special_tokens=False)["input_ids"]
        unknown_ids = [self.tokenizer.unk_token_id or 0]
        max_length = min(_MAX_WORD_TOKENS, self._max_content_tokens)
        ids_by_word = {
            word: ids[:max_length] or unknown_ids
            for word, ids in zip(distinct_words, token_ids, strict=True)
        }
        return [ids_by_word[word] for word in words]

    def encode_spans(
        self, word_tokens: Sequence[list[int]], spans: Sequence[Span], **options: Any
    ) -> Iterator[tuple[Any, Tensor, Tensor]]:
        """Encode `spans` of `word_tokens`, and yield (output, attention mask, word indices).

        The mask and the word indices have shape (batch, tokens). Special tokens and padding have
        the word index -1. `options` are passed to the network.
        """
        windows = [window for span in spans for window in self._split_span(word_tokens, *span)]
        windows.sort(key=lambda window: len(window[0]))
        while windows:
            batch_size = max(1, _MAX_BATCH_TOKENS // len(windows[-1][0]))
            token_ids, word_indices = zip(*windows[-batch_size:], strict=True)
            del windows[-batch_size:]
            mask = self._pad_rows([[1] * len(row) for row in token_ids], 0)
            input_ids = self._pad_rows(token_ids, self.tokenizer.pad_token_id or 0)
            with torch.no_grad():
                output = self.network(input_ids=input_ids, attention_mask=mask, **options)
            yield output, mask, self._pad_rows(word_indices, -1)

    def _split_span(
        self, word_tokens: Sequence[list[int]], start: int, end: int
    ) -> Iterator[tuple[list[int], list[int]]]:
        """Yield (token ids, word indices) for windows of similar length within the token limit."""
        remaining_count = sum(map(len, word_tokens[start:end]))
        while start < end:
            target_length = remaining_count / math.ceil(remaining_count / self._max_content_tokens)
            token_ids: list[int] = []
            word_indices: list[int] = []
            while (
                start < end
                and len(token_ids) < target_length
                and len(token_ids) + len(word_tokens[start]) <= self._max_content_tokens
            ):
                token_ids += word_tokens[start]
                word_indices += [start] * len(word_tokens[start])
                start += 1
            remaining_count -= len(token_ids)
            yield (
                [*self._prefix_ids, *token_ids, *self._suffix_ids],
                [-1] * len(self._prefix_ids) + word_indices + [-1] * len(self._suffix_ids),
            )

    def _pad_rows(self, rows: Sequence[list[int]], padding_value: int) -> Tensor:
        tensors = [torch.tensor(row) for row in rows]
        return pad_sequence(tensors, batch_first=True, padding_value=padding_value).to(self.device)
