"""Adapter for pyKT's modules, training step and evaluation, at the `paper` profile's sizes."""

from typing import Any

import numpy as np
import torch
from pykt.models import akt, dkt, dkvmn, gkt, sakt, skvmn
from pykt.models.evaluate_model import evaluate
from pykt.models.train_model import model_forward

from benchmarks.adapters import (
    WINDOW_LENGTH,
    ExternalAdapter,
    Tensors,
    get_pykt_batch_size,
    split_into_windows,
)
from learnbench.benchmark.kt.datasets.dataset import Dataset
from learnbench.benchmark.kt.kit.counts import get_attempt_kc_pairs
from learnbench.benchmark.kt.kit.graph_model import compute_transition_matrix
from learnbench.benchmark.kt.log import Log


class PyKTAdapter(ExternalAdapter):
    def __init__(
        self,
        name: str,
        config: Any,
        dataset: Dataset,
        train_log: Log,
        device: str,
        *,
        expand_kcs: bool,
    ) -> None:
        """With `expand_kcs`, use one row per KC as pyKT does; otherwise a KC set is one concept."""
        self._course, self._expand_kcs = dataset.course, expand_kcs
        concept_count = dataset.course.n_kcs if expand_kcs else dataset.course.n_sets
        width, dropout = config.width, config.dropout
        network = {
            "dkt": lambda: dkt.DKT(concept_count, width, dropout),
            "dkvmn": lambda: dkvmn.DKVMN(concept_count, width, config.slots, dropout),
            "skvmn": lambda: skvmn.SKVMN(concept_count, width, config.slots, dropout),
            "sakt": lambda: sakt.SAKT(
                concept_count, WINDOW_LENGTH, width, config.heads, dropout, num_en=1
            ),
            "akt": lambda: akt.AKT(
                concept_count,
                dataset.course.n_questions,
                width,
                config.blocks,
                dropout,
                config.ffn_width,
            ),
            "gkt": lambda: gkt.GKT(
                concept_count,
                width,
                width,
                "transition",
                compute_transition_matrix(dataset.course, train_log).to(device),
                dropout,
            ),
        }[name]()
        super().__init__(network, get_pykt_batch_size(name), config.learning_rate, device)

    def convert_log(self, log: Log) -> Tensors:
        unexpanded = np.arange(len(log)), self._course.question_set[log.question]
        attempt, concept = (
            get_attempt_kc_pairs(self._course, log) if self._expand_kcs else unexpanded
        )
        windows = split_into_windows(
            np.bincount(log.student[attempt]),
            self.device,
            q=log.question[attempt].astype(np.int64),
            c=concept.astype(np.int64),
            r=log.correct[attempt].astype(np.float32),
        )
        mask = windows.pop("mask")[:, 1:]
        inputs = {"masks": mask, "smasks": mask, "tseqs": mask[:, :0], "shft_tseqs": mask[:, :0]}
        for key, values in windows.items():
            inputs |= {f"{key}seqs": values[:, :-1] * mask, f"shft_{key}seqs": values[:, 1:] * mask}
        return inputs

    def compute_loss(self, batch: Tensors) -> torch.Tensor:
        return model_forward(self.network, batch)

    def compute_auc(self, inputs: Tensors) -> float:
        batches = self.iter_batches(inputs, shuffle=False)
        return evaluate(self.network, batches, self.network.model_name)[0]

    def predict(self, inputs: Tensors) -> None:
        self.compute_auc(inputs)
