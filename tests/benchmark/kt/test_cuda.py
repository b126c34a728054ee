"""Every KT model on a GPU. `benchmarks/gpu_node.sh` runs these tests on a bare node."""

import numpy as np
import pytest
import torch

from learnbench.benchmark.execution.runtime import select_gpu
from learnbench.benchmark.kt.datasets.simulator import simulate
from learnbench.benchmark.kt.folds import split_students
from learnbench.benchmark.kt.protocol import evaluate_model
from learnbench.benchmark.kt.requirements import prepare_course
from learnbench.benchmark.model import Context
from learnbench.benchmark.registry.discovery import list_installed_models

MODEL_FILES = list_installed_models("kt")
SETTINGS = {"width": 16, "max_epochs": 3, "window": 12, "pretrain_steps": 9, "pretrain_epochs": 3}
pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
    pytest.mark.parametrize("model_name", MODEL_FILES),
]


@pytest.fixture
def dataset(monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    select_gpu(0)
    return simulate(student_count=40, question_count=40, seed=1)


def load_model_and_config(model_name):
    model_class = MODEL_FILES[model_name].load()
    fields = vars(model_class.create_config("cpu"))
    settings = {key: value for key, value in SETTINGS.items() if key in fields}
    return model_class, model_class.create_config("cpu", settings)


def fit_model(model_name, dataset, **context_options):
    model_class, config = load_model_and_config(model_name)
    course, _ = prepare_course(model_class, dataset)
    model = model_class(config, course, Context(device="cuda", **context_options))
    split = split_students(dataset.log.n_students, 0)
    model.fit(dataset.log.select(split.train), dataset.log.select(split.valid))
    return model


def test_on_cuda_a_job_passes_the_audit(model_name, dataset):
    outcome, _ = evaluate_model(
        *load_model_and_config(model_name), dataset, 0, Context(device="cuda")
    )
    assert outcome.status == "ok", outcome.cause


def test_on_cuda_a_fit_is_repeatable_and_predicts_as_on_the_cpu(model_name, dataset, tmp_path):
    def interrupt_after_one_epoch(message):
        if message == "epoch 1":
            raise InterruptedError

    model = fit_model(model_name, dataset)
    expected = model.predict(dataset.log)
    if isinstance(model, torch.nn.Module):
        with pytest.raises(InterruptedError):
            fit_model(
                model_name, dataset, checkpoint_directory=tmp_path, report=interrupt_after_one_epoch
            )
        model.context = Context(device="cpu")
        np.testing.assert_allclose(model.cpu().predict(dataset.log), expected, atol=1e-4)
    repeated = fit_model(model_name, dataset, checkpoint_directory=tmp_path)
    np.testing.assert_array_equal(repeated.predict(dataset.log), expected)
