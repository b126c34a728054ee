"""`tox -e bench-speed`: compare speed with pyKT and edmine, on ASSIST2009."""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from tabulate import tabulate

from benchmarks.speed_measurements import (
    THREAD_COUNT,
    get_gpu_name,
    measure_matmul_rates,
    measure_throughput,
    measure_time_to_auc,
)
from learnbench.benchmark.execution import provenance
from learnbench.benchmark.execution.processes import SubprocessCall, WorkerDiedError
from learnbench.benchmark.task import load_task

# For each model: the other libraries that implement it, and the number of windows to time.
MODELS: dict[str, tuple[list[str], int]] = {
    "dkt": (["pyKT", "edmine"], 2048),
    "dkvmn": (["pyKT", "edmine"], 256),
    "skvmn": (["pyKT", "edmine"], 256),
    "sakt": (["pyKT"], 512),
    "akt": (["pyKT", "edmine"], 128),
    "gkt": (["pyKT"], 128),
    "simplekt": (["edmine"], 256),
    "at-dkt": (["edmine"], 512),
    "qikt": (["edmine"], 128),
    "rekt": (["edmine"], 320),
    "gikt": (["edmine"], 128),
    "dgmn": ([], 128),
    "pebg": ([], 1024),
    "skt": ([], 64),
    "tgmn": ([], 36),
}
# A GPU is timed on all training students, except where pyKT would take minutes for them.
GPU_WINDOW_COUNTS = {"skvmn": 512, "gkt": 128, "skt": 128, "tgmn": 512}
TIME_TO_AUC_EPOCHS = {"dkt": 10, "sakt": 3}  # the number of epochs that pyKT trains


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append", choices=MODELS, help="Default: all.")
    parser.add_argument(
        "--no-race", dest="time_to_auc", action="store_false", help="Skip the time-to-AUC runs."
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument(
        "--library", action="append", choices=["pyKT", "edmine"], help="Default: both."
    )
    arguments = parser.parse_args()
    device, gpu_name = arguments.device, None
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # pyKT's modules take any GPU that they find
    elif not (gpu_name := _run_measurement(get_gpu_name)):
        parser.error("torch finds no usable CUDA device. Pass --device cpu.")
    model_names = arguments.model or list(MODELS)
    data_path = load_task("kt").prepare_dataset("assist2009").path
    print(provenance.get_hardware_info(THREAD_COUNT, gpu_name))
    print(provenance.get_library_versions())
    print(
        "Matrix products, GFLOP/s:", _format_values(_run_measurement(measure_matmul_rates, device))
    )
    _compare_throughput(model_names, arguments.library or ["pyKT", "edmine"], data_path, device)
    for model_name in model_names:
        if arguments.time_to_auc and model_name in TIME_TO_AUC_EPOCHS:
            _compare_time_to_auc(model_name, data_path, device)


def _compare_throughput(
    model_names: list[str], selected_libraries: list[str], data_path: Path, device: str
) -> None:
    rows, pykt_speedups = [], []
    for model_name in model_names:
        libraries, window_count = MODELS[model_name]
        libraries = [library for library in libraries if library in selected_libraries]
        if device == "cuda":
            window_count = GPU_WINDOW_COUNTS.get(model_name, sys.maxsize)
        results = {
            library: _run_measurement(
                measure_throughput, library, model_name, data_path, device, window_count
            )
            for library in ["learnbench", *libraries]
        }
        for library, result in results.items():
            rows.append({"model": model_name, "library": library} | _format_values(result))
            if library != "learnbench" and result and results["learnbench"]:
                train_speedup, predict_speedup = (
                    results["learnbench"][key] / result[key]
                    for key in ("train_per_s", "predict_per_s")
                )
                rows[-1]["training speedup"] = f"{train_speedup:.1f}x"
                rows[-1]["prediction speedup"] = f"{predict_speedup:.1f}x"
                if library == "pyKT":
                    pykt_speedups.append(train_speedup)
    print(f"\n{tabulate(rows, 'keys', 'pipe', disable_numparse=True)}")
    if pykt_speedups:
        print(
            f"\nTraining speedup over pyKT: {geometric_mean(pykt_speedups):.1f}x (geometric mean)."
        )


def _compare_time_to_auc(model_name: str, data_path: Path, device: str) -> None:
    """Print each library's training time to the highest validation AUC that both reach."""
    epoch_count = TIME_TO_AUC_EPOCHS[model_name]
    pykt_curve = _run_measurement(
        measure_time_to_auc, "pyKT", model_name, data_path, device, epoch_count, 1.0
    )
    pykt_best_auc = max((auc for _, auc in pykt_curve), default=0)
    learnbench_curve = pykt_curve and _run_measurement(
        measure_time_to_auc,
        "learnbench",
        model_name,
        data_path,
        device,
        2 * epoch_count,
        pykt_best_auc,
    )
    if not learnbench_curve:
        print(f"{model_name}: the time-to-AUC measurement failed.")
        return
    target_auc = min(pykt_best_auc, max(auc for _, auc in learnbench_curve))
    pykt_seconds, learnbench_seconds = (
        next(seconds for seconds, auc in curve if auc >= target_auc)
        for curve in (pykt_curve, learnbench_curve)
    )
    print(
        f"{model_name}: validation AUC {target_auc:.4f} takes pyKT {pykt_seconds:.1f} s of "
        f"training and learnbench {learnbench_seconds:.1f} s "
        f"({pykt_seconds / learnbench_seconds:.1f}x). "
        f"pyKT's best in {len(pykt_curve)} epochs is {pykt_best_auc:.4f}."
    )


def _run_measurement(measurement: Callable[..., Any], *args: Any) -> Any:
    """Run `measurement` in a new process. Return an empty result if the process dies."""
    try:
        result = SubprocessCall(measurement, *args, use_forkserver=False).wait_for_result()
    except WorkerDiedError as error:
        result = {}
        print(error, file=sys.stderr)
    print(measurement.__name__, *args[:2], result, file=sys.stderr)
    return result


def _format_values(values: dict[str, float]) -> dict[str, str]:
    return {name: f"{value:,.0f}" for name, value in values.items()} or {"students": "failed"}


if __name__ == "__main__":
    main()
