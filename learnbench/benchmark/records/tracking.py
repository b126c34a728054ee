"""Copy records to MLflow. The record files are authoritative, so an MLflow error loses no data."""

import hashlib
import logging
import os
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from filelock import FileLock

from learnbench.benchmark.filesystem import write_atomically
from learnbench.benchmark.job import Record
from learnbench.benchmark.records.store import RecordStore

logger = logging.getLogger("learnbench")

_ENVIRONMENT_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # By default, MLflow retries an unreachable server for several minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
}


class MLflowTracker:
    """Logs each record once, from a background thread of the parent process.

    The destination is `MLFLOW_TRACKING_URI`, or else an SQLite database in the results directory.
    """

    def __init__(self, store: RecordStore) -> None:
        self._store = store
        self._directory = store.directory / "mlflow"
        self._database_path = self._directory / "mlflow.db"
        self._tracking_uri = os.environ.get("MLFLOW_TRACKING_URI", "")
        uri_digest = hashlib.sha256(self._tracking_uri.encode()).hexdigest()[:12]
        destination = uri_digest if self._tracking_uri else "local"
        # One line per record that has been logged to this destination.
        self._logged_runs_path = self._directory / f"logged-{destination}.txt"
        self._executor = ThreadPoolExecutor(1)
        self._client: Any = None
        self._is_disabled = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        self._executor.shutdown(cancel_futures=exception_type is not None)

    def submit_records(self, records: Iterable[Record]) -> None:
        """Queue `records` for logging, except those of skipped jobs."""
        for record in records:
            if record.status != "skipped":
                self._executor.submit(self._log_record_once, record)

    def _log_record_once(self, record: Record) -> None:
        """Log `record` unless it is already logged. The first error disables the tracker."""
        if self._is_disabled:
            return
        line = f"{record.job.version} {record.job.fold} {record.finished}\n"
        try:
            self._directory.mkdir(parents=True, exist_ok=True)
            with FileLock(self._directory / ".lock"):
                if not self._tracking_uri and not self._database_path.exists():
                    self._logged_runs_path.unlink(missing_ok=True)
                with self._logged_runs_path.open("a+", encoding="utf-8") as logged_runs:
                    logged_runs.seek(0)
                    if line not in logged_runs.read():
                        self._client = self._client or self._create_client()
                        self._create_run(record)
                        logged_runs.write(line)
        except Exception as error:
            self._is_disabled = True
            first_line = str(error).partition("\n")[0]
            redacted_message = re.sub(r"//[^/@\s]*@", "//", first_line)[:200]  # URL credentials
            logger.warning(
                "Logging to MLflow failed (%s: %s). The records are saved in %s; "
                "rerun the same command to log them.",
                type(error).__name__,
                redacted_message,
                self._store.directory,
            )

    def _create_client(self) -> Any:
        for name, value in _ENVIRONMENT_DEFAULTS.items():
            os.environ.setdefault(name, value)
        from mlflow import MlflowClient
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

        if self._tracking_uri:
            return MlflowClient(self._tracking_uri)
        if not self._database_path.exists():
            # MLflow cannot open a database whose schema migrations were interrupted.
            with write_atomically(self._database_path) as temporary_path:
                uri = _format_sqlite_uri(temporary_path)
                SqlAlchemyStore(uri, self._artifact_uri).engine.dispose()
        return MlflowClient(_format_sqlite_uri(self._database_path))

    @property
    def _artifact_uri(self) -> str:
        return (self._directory / "artifacts").as_uri()

    def _get_or_create_experiment_id(self, name: str) -> str:
        if experiment := self._client.get_experiment_by_name(name):
            # A deleted experiment keeps its name, but rejects new runs.
            if experiment.lifecycle_stage == "deleted":
                self._client.restore_experiment(experiment.experiment_id)
            return experiment.experiment_id
        artifact_uri = None if self._tracking_uri else self._artifact_uri
        return self._client.create_experiment(name, artifact_uri)

    def _create_run(self, record: Record) -> None:
        from mlflow.entities import Metric, Param

        client, job = self._client, record.job
        experiment_id = self._get_or_create_experiment_id(f"learnbench-{job.task}")
        end_ms = int(datetime.fromisoformat(record.finished).timestamp() * 1000)
        start_ms = end_ms - int(record.seconds * 1000)
        tags = {"status": record.status, "cause": record.cause[:1000], "commit": record.commit}
        run_id = client.create_run(experiment_id, start_ms, tags, str(job)).info.run_id
        params = [Param(key, str(value)) for key, value in _collect_parameters(record).items()]
        final_values = record.diagnostics | record.costs | record.metrics
        metrics = [
            Metric(re.sub(r"[^\w./ -]", "_", key.replace("@", "_at_")), value, end_ms, step)
            for step, values in enumerate([final_values, *record.curve])
            for key, value in values.items()
            if value is not None
        ]
        client.log_batch(run_id, metrics, params)
        client.log_artifact(run_id, str(self._store.get_path(job)))
        client.set_terminated(run_id, "FINISHED" if record.status == "ok" else "FAILED", end_ms)


def _collect_parameters(record: Record) -> dict[str, Any]:
    """Merge the config, the best trial's settings, the job's scalar fields and the hardware."""
    job = record.job
    best_trial = max(record.trials, key=lambda trial: trial.validation_score, default=None)
    tuned_settings = best_trial.settings if best_trial else {}
    scalar_fields = {key: value for key, value in vars(job).items() if not isinstance(value, dict)}
    return job.config | tuned_settings | scalar_fields | record.hardware


def _format_sqlite_uri(path: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(path)).render_as_string()
