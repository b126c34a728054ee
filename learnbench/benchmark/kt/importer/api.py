"""Import a log as a named dataset."""

from typing import Any

from learnbench.benchmark.catalog import check_dataset_name
from learnbench.benchmark.errors import DataError
from learnbench.benchmark.kt.datasets.sources import DATASET_STORE
from learnbench.benchmark.kt.importer.dataset_builder import describe_source, read_log
from learnbench.benchmark.kt.importer.options import ImportOptions
from learnbench.benchmark.kt.importer.report import ImportReport

MIN_STUDENTS = 10  # two test students and one validation student per fold


def import_log(source: Any, name: str, *, replace: bool = False, **options: Any) -> ImportReport:
    """Store a log as a KT dataset that every command can use by `name`.

    Args:
        source: the path of a CSV, TSV, Excel or Parquet file, or a pandas DataFrame.
        name: lower-case letters, digits, hyphens and underscores.
        replace: overwrite a different dataset that has this name.
        options: the fields of `ImportOptions`, such as `student="Pupil no."`.
    """
    check_dataset_name(DATASET_STORE, name)
    import_options = ImportOptions.from_mapping(options)
    dataset, report = read_log(source, import_options)
    if dataset.log.n_students < MIN_STUDENTS:
        raise DataError(
            f"{describe_source(source)}: too few students have an answer "
            f"({dataset.log.n_students}). Five folds need at least {MIN_STUDENTS}. Add students, "
            f"or pass --student if the detected columns are wrong: {report.columns}."
        )
    if import_options.pass_mark is not None and report.correct_rate in (0, 1):
        raise DataError(
            f"{describe_source(source)}: --pass-mark {import_options.pass_mark} makes every "
            "answer the same. Use the unit of the scores, or a share such as 60%."
        )
    if dataset.lacks:
        missing_column = "KCs" if dataset.lacks == "kcs" else "question ids"
        report.notes.append(f"there are no {missing_column}, so models that need them are skipped")
    DATASET_STORE.save_imported_dataset(name, dataset, replace=replace)
    return report
