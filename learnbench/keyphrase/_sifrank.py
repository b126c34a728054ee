"""SIFRank's phrase scores, for several sets of layers from one pass of the encoder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from learnbench.benchmark.keyphrase.documents import Document
from learnbench.keyphrase._candidates import Span, classify_words, noun_phrases
from learnbench.keyphrase._encoder import Encoder
from learnbench.keyphrase._sif import get_singular_form

_MIN_SEGMENT_WORDS = 16  # excluding the segment's final punctuation
# Word indices of shape (words,), and word vectors of shape (words, layer sets, dim).
VectorBatches = Iterator[tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class PhraseScores:
    """The distinct candidate phrases of one document, in text order."""

    phrases: list[str]
    first_indices: Tensor  # (phrases,); of the first occurrence, among all candidate occurrences
    scores: Tensor  # (phrases, layer sets)


def score_phrases(
    encoder: Encoder,
    documents: Sequence[Document],
    word_weights: Sequence[float],
    layer_sets: Sequence[Sequence[int]],
    align: bool,
) -> list[PhraseScores]:
    """Score each phrase by the mean of 0.5 + 0.5 cos(occurrence, document) over its occurrences.

    The sum of the cosines is a dot product with the sum of the occurrences' unit vectors, so only
    that sum is stored.

    Args:
        encoder: must have every layer in `layer_sets`.
        documents: the batch to score.
        word_weights: one weight for each word of the concatenated `documents`.
        layer_sets: the hidden states of the layers in each set are averaged.
        align: whether to average the vectors of identical words within a document.
    """
    index = _BatchIndex(documents)
    weights = torch.tensor(word_weights).float()
    vector_shape = len(layer_sets), encoder.network.config.hidden_size
    phrase_counts = [len(first_indices) for first_indices in index.first_indices]
    document_vectors = torch.zeros(len(documents), *vector_shape)
    unit_vector_sums = torch.zeros(sum(phrase_counts), *vector_shape)
    nonzero_counts = torch.zeros(sum(phrase_counts), len(layer_sets))
    occurrence_counts = torch.zeros(sum(phrase_counts), 1)
    batches = _compute_word_vectors(encoder, index, layer_sets)
    if align:
        batches = _align_word_vectors(batches, index, vector_shape)
    for word_indices, vectors in batches:
        vectors *= weights[word_indices, None, None]
        document_vectors.index_add_(0, index.document_ids[word_indices], vectors)
        word_occurrence_ids = index.occurrence_ids[word_indices]
        is_candidate = word_occurrence_ids >= 0
        occurrence_ids, occurrence_vectors = _sum_by_key(
            word_occurrence_ids[is_candidate], vectors[is_candidate]
        )
        phrase_ids = index.phrase_ids[occurrence_ids]
        unit_vector_sums.index_add_(0, phrase_ids, F.normalize(occurrence_vectors, dim=-1))
        nonzero_counts.index_add_(0, phrase_ids, occurrence_vectors.any(dim=-1).float())
        occurrence_counts.index_add_(0, phrase_ids, torch.ones(len(phrase_ids), 1))
    results, start = [], 0
    for first_indices, document_vector in zip(index.first_indices, document_vectors, strict=True):
        rows = slice(start, start + len(first_indices))
        cosine_sums = torch.einsum(
            "pld,ld->pl", unit_vector_sums[rows], F.normalize(document_vector, dim=-1)
        )
        scores = (nonzero_counts[rows] + cosine_sums) / (2 * occurrence_counts[rows])
        results.append(
            PhraseScores([*first_indices], torch.tensor([*first_indices.values()]), scores)
        )
        start = rows.stop
    return results


def compute_position_bias(first_indices: Tensor) -> Tensor:
    """Return SIFRank+'s score multiplier for each phrase, normalized to a mean of 1."""
    bias = torch.exp(1 / (first_indices + 4.4))
    return bias / bias.mean()


class _BatchIndex:
    """Consecutive ids for the words, candidate occurrences and phrases of a batch of documents.

    Attributes:
        words: the concatenated words of all documents.
        document_ids: (words,).
        is_content: (words,); True for nouns and adjectives.
        occurrence_ids: (words,); -1 for a word outside every candidate.
        phrase_ids: (occurrences,).
        segments: the spans of `words` that are encoded separately.
        first_indices: per document, a map from each phrase to the index of its first occurrence.
    """

    def __init__(self, documents: Sequence[Document]) -> None:
        self.words = [word for document in documents for word in document.words]
        word_counts = torch.tensor([len(document.words) for document in documents])
        self.document_ids = torch.arange(len(documents)).repeat_interleave(word_counts)
        word_classes = "".join(map(classify_words, documents))
        self.is_content = torch.tensor([word_class != " " for word_class in word_classes])
        self.segments: list[Span] = []
        self.first_indices: list[dict[str, int]] = []
        id_by_phrase: dict[tuple[int, str], int] = {}
        occurrence_ids, phrase_ids, offset = [-1] * len(self.words), list[int](), 0
        for document_id, document in enumerate(documents):
            self.segments += [
                (offset + start, offset + end) for start, end in split_into_segments(document)
            ]
            self.first_indices.append({})
            for occurrence_index, (start, end) in enumerate(noun_phrases(document)):
                if end == start + 1:
                    phrase = get_singular_form(document, start)
                else:
                    phrase = document.phrase(start, end).lower()
                self.first_indices[-1].setdefault(phrase, occurrence_index)
                occurrence_ids[offset + start : offset + end] = [len(phrase_ids)] * (end - start)
                phrase_ids.append(id_by_phrase.setdefault((document_id, phrase), len(id_by_phrase)))
            offset += len(document.words)
        self.occurrence_ids = torch.tensor(occurrence_ids)
        self.phrase_ids = torch.tensor(phrase_ids).long()


def split_into_segments(document: Document) -> Iterator[Span]:
    """Merge consecutive sentences into spans of more than `_MIN_SEGMENT_WORDS` words."""
    start = 0
    for end in document.ends:
        if end - start > _MIN_SEGMENT_WORDS or end == len(document.words):
            yield start, end
            start = end


def _compute_word_vectors(
    encoder: Encoder, index: _BatchIndex, layer_sets: Sequence[Sequence[int]]
) -> VectorBatches:
    """Yield the vectors of nouns and adjectives, averaged over subword tokens and over layers."""
    word_tokens = encoder.tokenize_words(index.words)
    token_counts = torch.tensor([*map(len, word_tokens)])
    batches = encoder.encode_spans(word_tokens, index.segments, output_hidden_states=True)
    for output, _, token_word_indices in batches:
        token_word_indices = token_word_indices.cpu()
        is_content = (token_word_indices >= 0) & index.is_content[token_word_indices]
        hidden_states = {
            layer: output.hidden_states[layer][is_content].cpu()
            for layer in set[int]().union(*layer_sets)
        }
        layer_means = [
            torch.stack([hidden_states[layer] for layer in layers]).mean(dim=0)
            for layers in layer_sets
        ]
        word_indices, vector_sums = _sum_by_key(
            token_word_indices[is_content], torch.stack(layer_means, dim=1)
        )
        yield word_indices, vector_sums / token_counts[word_indices, None, None]


def _align_word_vectors(
    batches: VectorBatches, index: _BatchIndex, vector_shape: tuple[int, int]
) -> VectorBatches:
    """Replace each word's vector with the mean over the identical words of the same document."""
    id_by_form: dict[tuple[int, str], int] = {}
    forms = zip(index.document_ids.tolist(), index.words, strict=True)
    form_ids = torch.tensor([id_by_form.setdefault(form, len(id_by_form)) for form in forms]).long()
    vector_sums, index_batches = torch.zeros(len(id_by_form), *vector_shape), []
    for word_indices, vectors in batches:
        vector_sums.index_add_(0, form_ids[word_indices], vectors)
        index_batches.append(word_indices)
    form_counts = form_ids[index.is_content.bool()].bincount(minlength=len(vector_sums))
    for word_indices in index_batches:
        batch_form_ids = form_ids[word_indices]
        yield word_indices, vector_sums[batch_form_ids] / form_counts[batch_form_ids, None, None]


def _sum_by_key(keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """Return the distinct `keys`, and the sum of the rows of `values` for each key."""
    distinct_keys, group_indices = keys.unique(return_inverse=True)
    sums = values.new_zeros(len(distinct_keys), *values.shape[1:])
    return distinct_keys, sums.index_add_(0, group_indices, values)
