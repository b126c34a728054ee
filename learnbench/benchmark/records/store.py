"""Read and write a results directory: one JSON record and one Parquet file per job."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path

import msgspec

from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.filesystem import check_format_version, write_atomically
from learnbench.benchmark.job import FORMAT_VERSION, Job, Predictions, Record

logger = logging.getLogger("learnbench")


class CorruptRecordError(LearnbenchError):
    """A record file is not valid JSON, or does not match the schema of `Record`."""


@dataclass
class _RecordHeader:
    format: int


def read_record(path: Path) -> Record:
    content = path.read_bytes()
    try:
        header = msgspec.json.decode(content, type=_RecordHeader)
        check_format_version(path, "record", header.format, FORMAT_VERSION)
        return msgspec.json.decode(content, type=Record)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise CorruptRecordError(f"{path} is a corrupt record ({error}).") from None


@dataclass(frozen=True)
class RecordStore:
    """The records under `directory`, at TASK/DATASET/MODEL/foldN-VERSION.json."""

    directory: Path

    def get_path(self, job: Job) -> Path:
        file_name = f"fold{job.fold}-{job.version}.json"
        return self.directory / job.task / job.dataset / job.model / file_name

    def load_records(self, task_name: str) -> list[Record]:
        """Load all records of a task. Log a warning for each corrupt file, and skip the file."""
        records = []
        for path in sorted((self.directory / task_name).rglob("[!.]*.json")):
            try:
                records.append(read_record(path))
            except CorruptRecordError as error:
                logger.warning("%s The file is ignored; rerun its job to replace it.", error)
        return records

    def find_record(self, job: Job) -> Record | None:
        """Return the record of `job`, or None. Rename a corrupt file to `*.corrupt`."""
        path = self.get_path(job)
        try:
            return read_record(path)
        except FileNotFoundError:
            return None
        except CorruptRecordError as error:
            backup_path = path.replace(path.with_suffix(".corrupt"))
            logger.warning("%s Renamed the file to %s; rerunning its job.", error, backup_path.name)
            return None

    def write_record(self, record: Record, predictions: Predictions | None = None) -> None:
        """Write `predictions` before `record`, so that a record implies complete output."""
        path = self.get_path(record.job)
        if predictions:
            _write_parquet(path.with_suffix(".parquet"), predictions)
        values = msgspec.to_builtins(record)
        ordered_keys = dict.fromkeys(["format", "job", *values])
        lines = [
            f" {json.dumps(key)}: {msgspec.json.encode(values[key]).decode()}"
            for key in ordered_keys
        ]
        with write_atomically(path) as temporary_path:
            temporary_path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def _write_parquet(path: Path, predictions: Predictions) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    columns = {
        name: pa.DictionaryArray.from_arrays(*column) if isinstance(column, tuple) else column
        for name, column in predictions.items()
    }
    with write_atomically(path) as temporary_path:
        pq.write_table(pa.table(columns), temporary_path)
