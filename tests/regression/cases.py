"""Run each shipped model through its task's protocol on small data, and flatten the results."""

import dataclasses
import json
from collections import Counter
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from learnbench.benchmark.job import Job
from learnbench.benchmark.keyphrase.corpus import Corpus
from learnbench.benchmark.keyphrase.documents import tag_texts
from learnbench.benchmark.kt import epoch_runner
from learnbench.benchmark.model import Context
from learnbench.benchmark.registry.discovery import list_installed_models
from learnbench.benchmark.task import load_task
from learnbench.keyphrase import _sif
from tests import tiny_encoders

DIRECTORY = Path(__file__).parent
EXPECTED_PATH = DIRECTORY / "expected.jsonl"
TASK_NAMES = ("keyphrase", "kt", "weighting")
# Results differ by up to 2e-5 between instruction sets, processors and torch releases.
TOLERANCE = 2e-4
# Short windows make the short histories of the dataset cross window boundaries.
_SMALL_SETTINGS = {
    "width": 16,
    "heads": 4,
    "ffn_width": 32,
    "max_epochs": 2,
    "window": 5,
    "pretrain_steps": 8,
    "pretrain_epochs": 3,
}
_make_optimizer = epoch_runner.make_optimizer
_FOLD_BY_TASK = {"keyphrase": 0, "kt": 1, "weighting": 1}


def load_expected():
    """Map (model key, profile) to the stored `revision`, `config` and `values`."""
    entries = map(json.loads, EXPECTED_PATH.read_text(encoding="utf-8").splitlines())
    return {(entry["model"], entry["profile"]): entry for entry in entries}


def find_differences(expected, actual):
    """Describe each config field and each value in which two results of `run_case` differ."""
    differences = []
    for part, tolerance in (("config", 0), ("values", TOLERANCE)):
        for key in sorted({*expected[part], *actual[part]}):
            old_value, new_value = expected[part].get(key), actual[part].get(key)
            are_floats = isinstance(old_value, float) and isinstance(new_value, float)
            if are_floats:
                is_equal = abs(old_value - new_value) <= tolerance * max(1, abs(old_value))
            else:
                is_equal = old_value == new_value
            if not is_equal:
                differences.append(f"{key} was {old_value} and is {new_value}")
    return differences


def run_case(model_key, profile, directory):
    """Return the `config` of the profile and the `values` of one job with a small config."""
    task_name, model_name = model_key.split("/")
    model_class = list_installed_models(task_name, include_variants=True)[model_name].load()
    config = dataclasses.asdict(model_class.create_config(profile))
    settings = {key: value for key, value in _SMALL_SETTINGS.items() if key in config}
    if task_name != "kt":
        settings = {}
    if model_name == "gkt":  # batch normalisation over a few rows is unstable at the default rate
        settings["learning_rate"] = 3e-4
    for key in {"encoder", "text_encoder"} & config.keys():
        settings[key] = _save_encoder(_get_architecture(model_name), directory)
    small_config = model_class.create_config(profile, settings)
    return {
        "config": config,
        "values": _evaluate_model(task_name, model_class, small_config, directory),
    }


@cache
def _evaluate_model(task_name, model_class, config, directory):
    task, fold = load_task(task_name), _FOLD_BY_TASK[task_name]
    data_path = _prepare_data(task_name, directory)
    job = Job(
        task=task_name,
        protocol=task.protocol,
        dataset="regression",
        dataset_hash=task.dataset_store.read_header(data_path)["digest"],
        model=model_class.__name__,
        source_hash="",
        profile="cpu",
        config={},
        settings={},
        device="cpu",
        fold=fold,
    )
    torch.manual_seed(fold)
    context = Context(seed=fold)
    text = f"{tiny_encoders.HASHING_TEXT} {tiny_encoders.BIOLOGY_TEXT}"
    sif_weights = _sif.compute_sif_weights(Counter(text.lower().split()) + Counter(the=20_000))
    with (
        patch("learnbench.keyphrase.sifrank.load_wikipedia_weights", lambda: sif_weights),
        # Training amplifies rounding: in float32, GKT differs by 0.17 between instruction sets.
        patch.object(epoch_runner, "make_optimizer", lambda model: _make_optimizer(model.double())),
    ):
        outcome, predictions = task.evaluate_job(job, model_class, config, data_path, context)
    assert outcome.status == "ok", outcome.cause
    if task_name == "kt":
        # Rank metrics are discontinuous in the predictions, so the log loss summarises them.
        values = {"log_loss": outcome.metrics["log_loss"]}
        values |= {
            f"{part}_attempts": outcome.counts[f"{part}_attempts"]
            for part in ("train", "valid", "test")
        }
        probabilities = predictions["probability"]
        values |= {f"p{index}": probabilities[index] for index in range(0, len(probabilities), 16)}
    else:
        values = {key: value for key, value in outcome.metrics.items() if key.startswith("f1@")}
        rows = zip(*predictions.values(), strict=True)
        values |= {f"{document}/{item}": score for document, rank, item, score in rows if rank <= 3}
    return {
        key: round(float(value), 6) if isinstance(value, float | np.floating) else value
        for key, value in values.items()
    }


def _get_architecture(model_name):
    if model_name == "promptrank":
        return "t5"
    return "squeezebert" if "squeezebert" in model_name else "bert"


@cache
def _save_encoder(architecture, directory):
    return tiny_encoders.save_encoder(architecture, directory / architecture)


@cache
def _prepare_data(task_name, directory):
    if task_name == "kt":
        return DIRECTORY / "kt.npz"
    if task_name == "weighting":
        return DIRECTORY / "weighting.jsonl"
    entries = Corpus.load(DIRECTORY / "keyphrase.jsonl").entries
    path = directory / "tagged.jsonl"
    Corpus(entries, tag_texts([entry.text for entry in entries]), "regression").save(path)
    return path
