"""The contents of a model card. No function here imports the model."""

import ast
import shlex
from collections.abc import Sequence
from pathlib import Path

from learnbench.benchmark.job import Job
from learnbench.benchmark.registry.discovery import ModelFile, list_installed_models
from learnbench.benchmark.reporting.formats import build_verdict_cell, format_tie_note
from learnbench.benchmark.reporting.reports import LabelColumn, ReportTable, ValueColumn
from learnbench.benchmark.summaries import build_score_cell
from learnbench.benchmark.tables import Row, Table
from learnbench.benchmark.task import Task


def read_description(task: Task, model_name: str, model_path: str | None = None) -> list[str]:
    """Return the paragraphs of the model's docstring, or [] if the model's file is unreadable.

    The docstring is that of the class named like the model, else of the last class in the file.
    If that class has no docstring, the module's docstring is used.
    """
    installed_models = list_installed_models(task.model_task_name, include_variants=True)
    model_file = ModelFile(Path(model_path)) if model_path else installed_models.get(model_name)
    if not model_file:
        return []
    try:
        module = ast.parse(model_file.path.read_bytes())
    except (SyntaxError, ValueError, OSError):
        return []
    classes = [node for node in module.body if isinstance(node, ast.ClassDef)]
    named_classes = [node for node in classes if node.name.lower() == model_name.replace("-", "")]
    class_docstring = ast.get_docstring((named_classes or classes)[-1]) if classes else None
    docstring = class_docstring or ast.get_docstring(module) or ""
    return [" ".join(paragraph.split()) for paragraph in docstring.split("\n\n") if paragraph]


def format_run_command(job: Job) -> str:
    """Return the shell command that reproduces all folds of `job`."""
    arguments = ["learnbench", "run", job.task, "--model", job.model_path or job.model]
    arguments += ["--dataset", job.dataset, "--device", job.device, "--profile", job.profile]
    for name, value in job.settings.items():
        arguments += ["--set", f"{name}={value}"]
    if job.trials:
        arguments += ["--tune", str(job.trials)]
    return shlex.join(arguments)


def build_results_table(results: Sequence[tuple[Table, Row]]) -> ReportTable:
    """List one model's score, rank, verdict, audit and verification on each of `results`."""
    first_table, first_row = results[0]
    return ReportTable(
        title=f"Results of {first_row.label}, {first_table.conditions}",
        rows=[
            {
                "dataset": table.short_dataset_label,
                "audit": _get_audit_status(row),
                "verified": "reproduced by a maintainer" if row.is_verified else "not yet",
                "source": "earlier" if row.is_stale else "current",
                "rank": f"{row.rank} of {len(table.ranked)}" if row.rank else "not ranked",
                "score": build_score_cell(table, row),
                "verdict": build_verdict_cell(row),
            }
            for table, row in results
        ],
        columns={
            "dataset": LabelColumn("Dataset"),
            "audit": LabelColumn("Leak audit"),
            "verified": LabelColumn("Verified"),
            "source": LabelColumn("Model revision"),
            "rank": ValueColumn("Rank"),
            "score": ValueColumn(first_table.metric.title),
            "verdict": LabelColumn("Against best"),
        },
        notes=[format_tie_note(first_table)],
    )


def get_provenance(row: Row) -> dict[str, str]:
    """Return the non-empty provenance fields of the newest record of `row`, by display name."""
    record = max(row.records, key=lambda record: record.finished)
    versions = record.libraries | record.versions
    fields = {
        "Hardware": ", ".join(f"{key} {value}" for key, value in record.hardware.items()),
        "Leak audit": record.audit,
        "Finished": record.finished,
        "Commit": record.commit,
        "Model revision": record.job.source_hash,
        "Data hash": record.job.dataset_hash,
        "Versions": ", ".join(f"{name} {version}" for name, version in versions.items()),
    }
    return {name: value for name, value in fields.items() if value}


def _get_audit_status(row: Row) -> str:
    if row.status == "leaking":
        return "leaking"
    records = row.scored_records
    return "passed" if records and all(record.audit for record in records) else "none"
