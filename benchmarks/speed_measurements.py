"""The speed benchmark's measurements. Each runs in a new process."""

import warnings
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import torch

from benchmarks.adapters import WINDOW_LENGTH, LearnbenchAdapter, LibraryAdapter, count_pykt_windows
from learnbench.benchmark.execution.runtime import configure_runtime, get_peak_memory_mb, select_gpu
from learnbench.benchmark.kt.datasets.dataset import Dataset
from learnbench.benchmark.kt.folds import split_students
from learnbench.benchmark.kt.kit import cpu_ops
from learnbench.benchmark.kt.log import Log
from learnbench.benchmark.kt.metrics import compute_auc
from learnbench.benchmark.registry.discovery import list_installed_models

THREAD_COUNT = 2
_MIN_TIMED_SECONDS = 2


def _create_adapter(
    library: str,
    model_name: str,
    dataset: Dataset,
    train_log: Log,
    device: str,
    *,
    expand_kcs: bool = True,
) -> LibraryAdapter:
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    torch.set_num_threads(THREAD_COUNT)
    model_class = list_installed_models("kt")[model_name].load()
    config = model_class.create_config("paper")
    if library == "pyKT":
        from benchmarks.pykt_adapter import PyKTAdapter

        return PyKTAdapter(model_name, config, dataset, train_log, device, expand_kcs=expand_kcs)
    if library == "edmine":
        from benchmarks.edmine_adapter import EdmineAdapter

        return EdmineAdapter(model_name, config, dataset, device)
    configure_runtime(0, THREAD_COUNT)
    if device == "cuda":
        select_gpu(0)
    return LearnbenchAdapter(model_class, dataset, train_log, device)


def _wait_for_device() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


def _measure_seconds(action: Callable[[], Any]) -> float:
    """Repeat `action` for at least _MIN_TIMED_SECONDS, and return the median duration."""
    durations: list[float] = []
    while sum(durations) < _MIN_TIMED_SECONDS:
        start_time = perf_counter()
        action()
        _wait_for_device()
        durations.append(perf_counter() - start_time)
    return float(np.median(durations))


def measure_throughput(
    _report: Any, library: str, model_name: str, data_path: Path, device: str, window_count: int
) -> dict[str, float]:
    """Time the first training students of fold 0 that fit in `window_count` windows."""
    dataset = Dataset.load(data_path)
    students = split_students(dataset.log.n_students, 0).train
    cumulative_windows = np.cumsum(count_pykt_windows(dataset)[students])
    log = dataset.log.select(students[cumulative_windows <= window_count])
    adapter = _create_adapter(library, model_name, dataset, log, device)
    if device == "cpu":  # the warm-up loads code
        adapter.train_epoch(adapter.convert_log(log.select(np.arange(4))))
    inputs = adapter.convert_log(log)
    if device == "cuda":  # the warm-up also selects kernels and reserves memory for every shape
        for _ in range(2 if library == "learnbench" else 1):
            adapter.train_epoch(inputs)
        _wait_for_device()
    result = {
        "students": log.n_students,
        "attempts": len(log),
        "parameters": adapter.count_parameters(),
        "train_per_s": len(log) / _measure_seconds(lambda: adapter.train_epoch(inputs)),
        "predict_per_s": len(log) / _measure_seconds(lambda: adapter.predict(inputs)),
        "peak_mb": get_peak_memory_mb(),
    }
    if device == "cuda":
        result["peak_gpu_mb"] = torch.cuda.max_memory_allocated() / 2**20
    if isinstance(adapter, LearnbenchAdapter):
        # The backward pass computes two matrix products for each one in the forward pass.
        result["gflops"] = 3 * adapter.network.count_flops(log) * result["train_per_s"] / 1e9
    return result


def measure_time_to_auc(
    _report: Any,
    library: str,
    model_name: str,
    data_path: Path,
    device: str,
    max_epochs: int,
    target_auc: float,
) -> list[Any]:
    """Return (training seconds, validation AUC) for each epoch of fold 0, up to `target_auc`.

    Both libraries take one step per attempt, since pyKT's one row per KC leaks labels.
    """
    dataset = Dataset.load(data_path)
    split = split_students(dataset.log.n_students, 0)
    train_log, valid_log = dataset.log.select(split.train), dataset.log.select(split.valid)
    adapter: Any = _create_adapter(
        library, model_name, dataset, train_log, device, expand_kcs=False
    )
    train_inputs, valid_inputs = adapter.convert_log(train_log), adapter.convert_log(valid_log)
    is_scored = valid_log.step % WINDOW_LENGTH > 0  # pyKT skips the first step of each window
    curve, seconds = [], 0.0
    for _ in range(max_epochs):
        start_time = perf_counter()
        adapter.train_epoch(train_inputs)
        _wait_for_device()
        seconds += perf_counter() - start_time
        if isinstance(adapter, LearnbenchAdapter):
            predicted = adapter.network.predict(valid_log)
            auc = compute_auc(valid_log.correct[is_scored], predicted[is_scored])
        else:
            auc = adapter.compute_auc(valid_inputs)
        curve.append((seconds, auc))
        if auc and auc >= target_auc:
            break
    return curve


def get_gpu_name(_report: Any) -> str | None:
    return torch.cuda.get_device_name() if torch.cuda.is_available() else None


def measure_matmul_rates(_report: Any, device: str) -> dict[str, float]:
    """Return the GFLOP/s of a large float32 matrix product in each backend."""
    torch.set_num_threads(THREAD_COUNT)
    size = 2048 if device == "cpu" else 8192
    left, right = torch.randn(2, size, size, device=device)
    backends = {"torch.mm": lambda: left @ right}
    if device == "cpu":
        backends["oneDNN"] = lambda: cpu_ops.linear(left, right)
    return {name: 2 * size**3 / 1e9 / _measure_seconds(matmul) for name, matmul in backends.items()}
