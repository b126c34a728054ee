"""`python -m benchmarks.fusion_weights`: refit fusion-rank's weights, and rewrite their module.

The fit uses development data only. kpcrowd_model_labels.jsonl is model-labelled: a language model
chose 6 to 10 keyphrases for each KPCrowd article of 300 to 1,600 words.
"""

import json
from collections.abc import Sequence
from inspect import getfile
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from learnbench.benchmark.keyphrase.corpus import Corpus
from learnbench.benchmark.keyphrase.documents import Document
from learnbench.benchmark.keyphrase.protocol import split_into_batches
from learnbench.benchmark.keyphrase.stemming import stem_phrase
from learnbench.benchmark.model import Context
from learnbench.benchmark.task import load_task
from learnbench.keyphrase import _fusion_weights
from learnbench.keyphrase._fusion_candidates import find_candidates
from learnbench.keyphrase._fusion_signals import Floats, compute_features, compute_word_statistics
from learnbench.keyphrase.fusion_rank import FusionRank, FusionRankConfig

CROWD_FRACTION = 0.25  # the crowd labels' contribution to the weights for long texts


class CandidateFeatures:
    """The feature matrix of every candidate phrase in `documents`."""

    def __init__(self, documents: Sequence[Document]) -> None:
        encoder = FusionRank(FusionRankConfig(), Context()).encoder
        word_statistics = (
            statistics
            for batch in split_into_batches(documents)
            for statistics in compute_word_statistics(encoder, batch)
        )
        self.phrases_by_document, matrices = [], []
        for document, statistics in zip(documents, word_statistics, strict=True):
            candidates = find_candidates(document)
            first_indices = np.unique(candidates.phrase_ids, return_index=True)[1]
            starts, ends = candidates.starts[first_indices], candidates.ends[first_indices]
            self.phrases_by_document.append([*map(document.phrase, starts, ends, strict=True)])
            features = compute_features(document, candidates, statistics)
            matrices.append(np.column_stack([*features.values()]))
        self.feature_names, self.matrix = [*features], np.vstack(matrices)

    def fit_weights(
        self, gold_by_document: Sequence[Sequence[str]], inverse_penalty: float = 1.0
    ) -> Floats:
        """Return the coefficients of a logistic regression on whether a candidate is gold."""
        labels: list[bool] = []
        for phrases, gold in zip(self.phrases_by_document, gold_by_document, strict=True):
            gold_stems = set(map(stem_phrase, gold))
            labels += [stem_phrase(phrase) in gold_stems for phrase in phrases]
        classifier = LogisticRegression(C=inverse_penalty, solver="newton-cholesky")
        return classifier.fit(self.matrix, labels).coef_[0]


def main() -> None:
    task = load_task("keyphrase")
    inspec, kpcrowd = (
        Corpus.load(task.prepare_dataset(name).path) for name in ("inspec-train", "kpcrowd")
    )
    inspec_gold = [entry.gold for entry in inspec.entries]
    short_text_weights = CandidateFeatures(inspec.documents).fit_weights(inspec_gold)

    lines = Path(__file__).with_name("kpcrowd_model_labels.jsonl").read_text("utf-8").splitlines()
    model_labels = {line["id"]: line["keyphrases"] for line in map(json.loads, lines)}
    indices = [index for index, entry in enumerate(kpcrowd.entries) if entry.id in model_labels]
    entries = [kpcrowd.entries[index] for index in indices]
    features = CandidateFeatures([kpcrowd.documents[index] for index in indices])
    model_weights = features.fit_weights([model_labels[entry.id] for entry in entries])
    # The crowd marked about 50 phrases per article, and its single-word labels are noisy.
    crowd_gold = [[phrase for phrase in entry.gold if " " in phrase] for entry in entries]
    crowd_weights = features.fit_weights(crowd_gold, inverse_penalty=0.1)
    long_text_weights = (1 - CROWD_FRACTION) * model_weights + CROWD_FRACTION * crowd_weights

    rows = zip(features.feature_names, short_text_weights, long_text_weights, strict=True)
    Path(getfile(_fusion_weights)).write_text(
        '"""Map each feature name to its (weight for short texts, weight for long texts).\n\n'
        'Written by `python -m benchmarks.fusion_weights`.\n"""\n\nWEIGHTS = {\n'
        + "".join(f'    "{name}": ({short:.2f}, {long:.2f}),\n' for name, short, long in rows)
        + "}\n",
        encoding="utf-8",
    )


if __name__ == "__main__":
    main()
