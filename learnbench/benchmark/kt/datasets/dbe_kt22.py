"""DBE-KT22, from the public archive."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from learnbench.benchmark.kt.datasets._archive import parse_iso_timestamps, read_table
from learnbench.benchmark.kt.datasets.dataset import Dataset, build_dataset

_LOG_DTYPES = {
    "id": int,
    "student_id": int,
    "question_id": int,
    "start_time": str,
    "answer_state": bool,
}
_TAG_DTYPES = {"question_id": int, "knowledgecomponent_id": str}


def read_dataset(paths: Sequence[Path]) -> Dataset:
    """Sort attempts by start time, and keep the first row of an attempt that is logged twice."""
    (archive_path,) = paths
    log = read_table(archive_path, "Transaction.csv", _LOG_DTYPES)
    log = log.assign(time=parse_iso_timestamps(log.start_time)).sort_values(["time", "id"])
    log = log.drop_duplicates(["student_id", "question_id", "time"])
    tag_table = read_table(archive_path, "Question_KC_Relationships.csv", _TAG_DTYPES)
    dataset = build_dataset(
        student=log.student_id,
        question=log.question_id,
        correct=log.answer_state,
        time=log.time,
        tags=tag_table.groupby("question_id").knowledgecomponent_id.agg(list).to_dict(),
    )

    def read_texts(file_name: str, columns: list[str], ids: list[str]) -> list[str]:
        dtypes = dict.fromkeys(["id", *columns], str)
        table = read_table(archive_path, file_name, dtypes, keep_default_na=False).set_index("id")
        rows = table.reindex(ids, fill_value="")[columns].itertuples(index=False)
        return [": ".join(filter(None, map(str.strip, row))) for row in rows]

    course = replace(
        dataset.course,
        question_text=read_texts("Questions.csv", ["question_text"], dataset.questions),
        kc_text=read_texts("KCs.csv", ["name", "description"], dataset.kcs),
    )
    return replace(dataset, course=course)
