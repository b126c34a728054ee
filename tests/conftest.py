import io
import logging
import os
import subprocess
import sys
import textwrap
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from importlib.util import find_spec
from unittest.mock import patch

import pytest
import torch
from hypothesis import settings
from threadpoolctl import threadpool_limits

from learnbench.benchmark.cli.app import main
from learnbench.benchmark.execution import planning
from learnbench.benchmark.execution.processes import SubprocessCall
from learnbench.benchmark.records.tracking import MLflowTracker
from tests.paths import PROJECT_ROOT

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
# Parallel test workers would oversubscribe the cores, and idle BLAS threads spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
threadpool_limits(1)
torch.set_num_threads(1)

DATA_MIRROR = os.environ.get("LEARNBENCH_DATA_MIRROR")


@pytest.fixture(autouse=True)
def isolate_environment(tmp_path, monkeypatch):
    """Hide the user's data, results, data mirror and tracking server from every test."""
    monkeypatch.setenv("LEARNBENCH_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("LEARNBENCH_DATA_MIRROR", raising=False)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def reuse_forkserver(monkeypatch):
    """Plan runs in the session's fork server, which avoids one import of torch per run.

    The tests that use `run_cli` cover planning in a spawned interpreter.
    """
    monkeypatch.setattr(
        planning,
        "SubprocessCall",
        lambda *args, use_forkserver=True, **options: SubprocessCall(*args, **options),
    )


@pytest.fixture
def data_mirror(monkeypatch):
    """Enable the mirror of real datasets and return its directory, or skip the test."""
    if not DATA_MIRROR:
        pytest.skip("needs real data: set LEARNBENCH_DATA_MIRROR")
    directory = (PROJECT_ROOT / DATA_MIRROR).resolve()
    monkeypatch.setenv("LEARNBENCH_DATA_MIRROR", str(directory))
    return directory


@pytest.fixture
def disable_mlflow(monkeypatch):
    """Skip logging to MLflow, whose database takes seconds to create."""
    monkeypatch.setattr(MLflowTracker, "submit_records", lambda *_: None)


@pytest.fixture
def run_cli():
    """Return a function that runs `learnbench *args` in a subprocess."""

    def run_command(*args):
        command = [sys.executable, "-m", "learnbench", *map(str, args)]
        process = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert "Traceback" not in process.stderr, process.stderr
        return process

    return run_command


@pytest.fixture
def invoke_cli(disable_mlflow):
    """Return a function like `run_cli` that calls `main` in this process, without MLflow."""

    def invoke_command(*args):
        command = ["learnbench", *map(str, args)]
        stdout, stderr = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8") for _ in range(2))
        logger = logging.getLogger("learnbench")
        try:
            with (
                patch.object(sys, "argv", command),
                patch.dict(os.environ),
                patch.multiple(logger, handlers=[], propagate=True),
                redirect_stdout(stdout),
                redirect_stderr(stderr),
                pytest.raises(SystemExit) as exit_info,
            ):
                main()
        finally:  # undo the process-wide settings of `train` and `predict`
            torch.set_num_threads(1)
            torch.set_flush_denormal(False)
        stdout.seek(0)
        stderr.seek(0)
        exit_code = exit_info.value.code or 0
        return subprocess.CompletedProcess(command, exit_code, stdout.read(), stderr.read())

    return invoke_command


@pytest.fixture
def write_model_file(tmp_path):
    """Return a function that writes a KT model with the given bodies of `predict` and `fit`."""

    def write_file(name, predict="return np.full(len(log), 0.6)", fit="pass"):
        path = tmp_path / f"{name}.py"
        path.write_text(
            "import os, signal, time\nfrom pathlib import Path\nimport numpy as np\n"
            "from learnbench.benchmark.errors import Skip\n"
            "from learnbench.benchmark.kt.contract import KTModel\n"
            "class Custom(KTModel):\n"
            f"    def fit(self, train, valid):\n{textwrap.indent(fit, ' ' * 8)}\n"
            f"    def predict(self, log):\n{textwrap.indent(predict, ' ' * 8)}\n"
        )
        return path

    return write_file


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """Return a function from "bert", "squeezebert" or "t5" to the directory of a random encoder."""
    from tests.tiny_encoders import save_encoder

    return cache(
        lambda architecture: save_encoder(architecture, tmp_path_factory.mktemp(architecture))
    )


@pytest.fixture
def tagger():
    """Skip the test unless spaCy's English model is installed."""
    if not find_spec("en_core_web_sm"):
        pytest.skip("needs spaCy's tagger: run python install_tagger.py")
