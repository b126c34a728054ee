"""Write the attempts of a dataset as a table that imports to the same attempts."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from learnbench.benchmark.errors import LearnbenchError, check_name
from learnbench.benchmark.filesystem import write_atomically
from learnbench.benchmark.kt.datasets.dataset import Dataset
from learnbench.benchmark.kt.datasets.sources import DATASET_STORE
from learnbench.benchmark.kt.importer.formats.learnbench_export import escape_name, join_kc_names
from learnbench.benchmark.kt.importer.row_source import PARQUET_SUFFIXES
from learnbench.benchmark.kt.importer.table import TEXT_DTYPE
from learnbench.benchmark.reporting.escaping import select_csv_encoding


def export_dataset(name: str, out: str | Path, *, replace: bool = False) -> Path:
    """Write the attempts of a KT dataset as the harness holds them, and return the path.

    The columns are `student`, `step` (from 1), `question`, `kcs`, `correct`, and `time` if known.

    Args:
        name: the name of a built-in or imported dataset.
        out: a .csv or .parquet file.
        replace: overwrite `out` if it exists.
    """
    check_name("KT dataset", name, DATASET_STORE.list_names())
    path = Path(out).expanduser()
    if path.suffix.lower() not in (".csv", *PARQUET_SUFFIXES):
        raise LearnbenchError(
            f"{path}: an export is CSV or Parquet. End --out in .csv or .parquet."
        )
    if path.exists() and not replace:
        raise LearnbenchError(f"{path} exists. Choose another --out, or pass --replace.")
    dataset, is_csv = Dataset.load(DATASET_STORE.prepare(name).path), path.suffix.lower() == ".csv"
    table = _build_table(dataset, escape=is_csv)
    with write_atomically(path) as temporary_path:
        if is_csv:
            names = [*dataset.students, *dataset.questions, *dataset.kcs]
            table.to_csv(temporary_path, index=False, encoding=select_csv_encoding(names))
        else:
            table.to_parquet(temporary_path, index=False)
    return path


def _build_table(dataset: Dataset, *, escape: bool) -> pd.DataFrame:
    def decode_names(codes: Any, names: list[str], role: str) -> Any:
        if dataset.lacks == role:
            names = [""] * len(names)
        return pd.array(list(map(escape_name, names)) if escape else names, TEXT_DTYPE).take(codes)

    log, course = dataset.log, dataset.course
    kc_lists = [join_kc_names(dataset.kcs[kc] for kc in kcs if kc >= 0) for kcs in course.set_kcs]
    columns = {
        "student": decode_names(log.student, dataset.students, "students"),
        "step": log.step + 1,
        "question": decode_names(log.question, dataset.questions, "questions"),
        "kcs": decode_names(course.question_set[log.question], kc_lists, "kcs"),
        "correct": log.correct,
    }
    if log.time is not None:
        times = np.rint(log.time * 1e6).astype(np.int64).view("datetime64[us]")
        if escape:  # pandas would choose a format for each chunk of rows
            unit: Any = "us" if (log.time % 1).any() else "s"
            times = pa.array(times).cast(pa.timestamp(unit)).cast(pa.large_string()).to_pandas()
        columns["time"] = times
    return pd.DataFrame(columns)
