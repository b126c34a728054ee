"""`tox -e bench-size`: measure time and memory at 10% and 100% of Eedi's size."""

import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tabulate import tabulate

from benchmarks import size_measurements
from learnbench.benchmark.execution import provenance
from learnbench.benchmark.execution.processes import SubprocessCall

_STAGES = {
    "Prepare the official archive": size_measurements.measure_preparation,
    "Reopen it": size_measurements.measure_loading,
    "Import it as one CSV": size_measurements.measure_csv_import,
    "Bootstrap": size_measurements.measure_bootstrap,
}
_QUESTION_SCALING_MODELS = {
    "TGMN's hop pre-training": "tgmn",
    "PEBG's pre-training, 10 epochs": "pebg",
    "GIKT, one epoch": "gikt",
}


def main() -> None:
    rows: dict[str, list[str]] = defaultdict(list)

    def add_cell(title: str, seconds: float, megabytes: float | None = None) -> None:
        rows[title].append(f"{seconds:.1f} s" + (f", {megabytes:,.0f} MB" if megabytes else ""))
        print(title, rows[title][-1], file=sys.stderr)

    def flush_table(*headers: str) -> None:
        print(f"\n{tabulate([[title, *cells] for title, cells in rows.items()], headers, 'pipe')}")
        rows.clear()

    print(provenance.get_hardware_info(2, None))
    for fraction in (0.1, 1.0):
        with TemporaryDirectory() as temporary_directory:
            directory = Path(temporary_directory)
            _run_in_subprocess(size_measurements.write_input_files, directory, fraction)
            for title, stage in _STAGES.items():
                add_cell(title, *_run_in_subprocess(stage, directory))
            cost, phase_seconds = _run_in_subprocess(size_measurements.measure_dkt_job, directory)
            add_cell("A one-epoch DKT job", *cost)
            for phase, seconds in phase_seconds.items():
                add_cell(f"of which {phase}", seconds)
    flush_table("Stage", "1.6 million attempts", "15.9 million attempts")
    for question_count in (17_311, 173_113):
        for title, model_name in _QUESTION_SCALING_MODELS.items():
            cost = _run_in_subprocess(
                size_measurements.measure_question_scaling, model_name, question_count
            )
            add_cell(title, *cost)
    flush_table("Stage", "17,311 questions", "173,113 questions")


def _run_in_subprocess(stage: Callable[..., Any], *args: Any) -> Any:
    return SubprocessCall(stage, *args, use_forkserver=False).wait_for_result()


if __name__ == "__main__":
    main()
