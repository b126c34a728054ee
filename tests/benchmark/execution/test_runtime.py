import random
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from threadpoolctl import threadpool_info

import learnbench
from learnbench.benchmark.execution.runtime import override_runtime

# The body of a `predict` method that writes torch's thread count to the file "threads".
PREDICT_BODY = (
    "import torch\nPath('threads').write_text(str(torch.get_num_threads()))\n"
    "return np.full(len(log), 0.6)"
)


def read_runtime_state():
    return (
        torch.get_num_threads(),
        {library["filepath"]: library["num_threads"] for library in threadpool_info()},
        sys.float_info.min / 2 == 0,
        random.getstate(),
        np.random.get_state()[1].tolist(),  # noqa: NPY002
        torch.get_rng_state().tolist(),
    )


def test_overridden_runtime_is_restored_after_an_exception():
    initial_state = read_runtime_state()
    with pytest.raises(KeyError), override_runtime(seed=7, thread_count=3):  # noqa: PT012
        assert all(old != new for old, new in zip(initial_state, read_runtime_state(), strict=True))
        raise KeyError
    assert read_runtime_state() == initial_state


def test_train_and_predict_use_threads_only_during_the_call(write_model_file):
    fit_body = "import torch\nassert torch.get_num_threads() == 2"
    path = write_model_file("custom", PREDICT_BODY, fit_body)
    model = learnbench.train(path, threads=2, device="cpu")
    log = pd.DataFrame({"student": "a", "question": ["1", "2"], "correct": [0, 1]})
    tracing = learnbench.predict(model, log, threads=3)
    assert (len(tracing.attempts), Path("threads").read_text()) == (2, "3")
    assert torch.get_num_threads() == 1
    with pytest.raises(learnbench.LearnbenchError, match="threads is 0"):
        learnbench.predict(model, log, threads=0)
