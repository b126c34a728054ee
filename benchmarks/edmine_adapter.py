"""Adapter for edmine's modules and losses, at the sizes of the `paper` profile."""

from importlib import import_module
from typing import Any

import numpy as np
import torch

from benchmarks.adapters import WINDOW_LENGTH, ExternalAdapter, Tensors, split_into_windows
from learnbench.benchmark.kt.datasets.dataset import Dataset
from learnbench.benchmark.kt.log import Course, Log

_CLASS_NAMES = {
    "dkt": "DKT",
    "dkvmn": "DKVMN",
    "skvmn": "SKVMN",
    "akt": "AKT",
    "simplekt": "SimpleKT",
    "at-dkt": "ATDKT",
    "qikt": "QIKT",
    "rekt": "ReKT",
    "gikt": "GIKT",
}
# In windows. edmine has no defaults, so these are the batch sizes of the models' papers.
_BATCH_SIZES = {"dkt": 256, "at-dkt": 256, "qikt": 32, "gikt": 32, "rekt": 80}
_LOSS_WEIGHTS = {"rasch loss": 1e-5, "QT loss": 0.5, "IK loss": 0.5} | {
    f"{part} loss": 0.0 for part in ("q all", "c all", "c next")
}


class EdmineAdapter(ExternalAdapter):
    def __init__(self, name: str, config: Any, dataset: Dataset, device: str) -> None:
        self._course = course = dataset.course
        class_name = _CLASS_NAMES[name]
        module = import_module(f"edmine.model.sequential_kt_model.{class_name}")
        params = {
            "device": device,
            "models_config": {class_name: _translate_config(name, config, course)},
            "loss_config": _LOSS_WEIGHTS,
        }
        kcs = torch.as_tensor(course.question_kcs, device=device).long()
        q_matrix = kcs.new_zeros(len(kcs), course.n_kcs + 1).scatter_(1, kcs + 1, 1)[:, 1:]
        objects = {
            "dataset": {
                "q_table": q_matrix.cpu().numpy(),
                "q_table_tensor": q_matrix,
                "q2c_transfer_table": kcs.clamp(min=0),
                "q2c_mask_table": (kcs >= 0).long(),
            },
            "GIKT": {
                "question_neighbors": q_matrix.float().multinomial(4, replacement=True),
                "concept_neighbors": q_matrix.T.float().multinomial(4, replacement=True),
            },
        }
        network = getattr(module, class_name)(params, objects)
        super().__init__(network, _BATCH_SIZES.get(name, 64), config.learning_rate, device)

    def convert_log(self, log: Log) -> Tensors:
        windows = split_into_windows(
            log.lengths,
            self.device,
            question_seq=log.question.astype(np.int64),
            concept_seq=self._course.question_set[log.question].astype(np.int64),
            correctness_seq=log.correct.astype(np.int64),
        )
        mask = windows.pop("mask").long()
        attempt_counts = torch.arange(1, WINDOW_LENGTH + 1, device=self.device)
        running_accuracy = windows["correctness_seq"].cumsum(dim=1) / attempt_counts
        return windows | {
            "mask_seq": mask,
            "seq_len": mask.sum(dim=1),
            "history_acc_seq": running_accuracy,
        }

    def compute_loss(self, batch: Tensors) -> torch.Tensor:
        return self.network.get_predict_loss(batch)["total_loss"]

    def predict(self, inputs: Tensors) -> None:
        self.network.eval()
        with torch.no_grad():
            for batch in self.iter_batches(inputs, shuffle=False):
                self.network.get_predict_score(batch)


def _translate_config(name: str, config: Any, course: Course) -> dict[str, Any]:
    """Translate `config` to edmine's keys. Each edmine model reads a subset of the keys."""
    settings, width = vars(config), config.width
    kc_count, question_count = course.n_kcs, course.n_questions
    rasch_tables = {
        "concept": (kc_count, width),
        "concept_var": (kc_count, width),
        "interaction": (2, width),
        "interaction_var": (2, width),
    }
    # Embedding tables as (rows, width), then the output head's input width and layer count.
    tables, head_width, head_layer_count = {
        "dkt": (
            {"concept": (kc_count, width // 2), "correctness": (2, width // 2)},
            width + width // 2,
            1,
        ),
        "dkvmn": ({"key": (kc_count, width), "value": (2 * kc_count, width)}, width, 1),
        "skvmn": ({"concept": (kc_count, width), "interaction": (2 * kc_count, width)}, width, 1),
        "akt": (rasch_tables | {"question_diff": (question_count, 1)}, 2 * width, 2),
        "simplekt": (rasch_tables | {"question_diff": (question_count, width)}, 2 * width, 2),
        "at-dkt": ({"question": (question_count, width), "correctness": (2, width)}, width, 1),
        "qikt": ({"question": (question_count, width), "concept": (kc_count, width)}, width, 1),
    }.get(name, ({}, width, 1))
    return {
        "embed_config": {
            key: {"num_item": row_count, "dim_item": item_width}
            for key, (row_count, item_width) in tables.items()
        },
        "predictor_config": {
            "type": "direct",
            "activate_type": "relu",
            "dropout": config.dropout,
            "num_predict_layer": head_layer_count,
            "dim_predict_in": head_width,
            "dim_predict_mid": width,
            "dim_predict_out": 1,
            "last_layer_max_value": 1,
        },
        **dict.fromkeys(["dim_emb", "dim_latent", "dim_model", "dim_kv"], width),
        **dict.fromkeys(["dropout", "dropout4gru", "dropout4gnn"], config.dropout),
        **dict.fromkeys(["dim_value", "size_memory"], settings.get("slots")),
        **dict.fromkeys(["lambda_q_all", "lambda_c_next", "lambda_c_all"], 1),
        "a": 0.075,
        "b": 0.088,
        "c": 1.0,
        "agg_hops": settings.get("hops"),
        "dim_ff": settings.get("ffn_width"),
        "IK_start": settings.get("prior_after"),
        "key_query_same": True,
        "num_block": settings.get("blocks"),
        "num_concept": course.n_sets,
        "num_head": settings.get("heads"),
        "num_mlp_layer": settings.get("layers"),
        "num_question": question_count,
        "num_rnn_layer": 1,
        "rank_k": settings.get("recalled"),
        "rnn_type": "lstm",
        "separate_qa": False,
        "seq_len": WINDOW_LENGTH,
        "use_irt": True,
    }
