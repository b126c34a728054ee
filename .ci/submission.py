"""`tox -e submission -- BRANCH`: validate the model that a pull request adds to BRANCH."""

import os
import random
import sys
from pathlib import Path

from submission_rules import RECORDS_DIRECTORY, Submission, SubmissionError, load_submission

import learnbench
from learnbench.benchmark.job import Record
from learnbench.benchmark.ranking import build_tables
from learnbench.benchmark.records.store import RecordStore, read_record
from learnbench.benchmark.registry.discovery import ModelFile
from learnbench.benchmark.registry.revisions import get_model_revision
from learnbench.benchmark.reporting.escaping import escape_markdown
from learnbench.benchmark.submissions.check import CheckResult
from learnbench.benchmark.task import load_task

STORE = RecordStore(Path(RECORDS_DIRECTORY))


def validate_submission(submission: Submission) -> tuple[list[CheckResult], str]:
    """Return the check results, and the Markdown tables that contain the new rows."""
    records = {Path(path): read_record(Path(path)) for path in submission.record_paths}
    for path, record in records.items():
        _check_record(submission, path, record)
    checks = learnbench.check_model(submission.model_path)
    scored_paths = [path for path, record in records.items() if record.status == "ok"]
    if scored_paths and all(check.passed for check in checks):
        path = random.SystemRandom().choice(scored_paths)  # unpredictable to the contributor
        checks += [
            CheckResult(
                f"{check.name} of {path.relative_to(RECORDS_DIRECTORY)}", check.error_message
            )
            for check in learnbench.verify(path).checks
        ]
    dataset_names = {record.job.dataset for record in records.values()}
    table_records = [
        record
        for record in STORE.load_records(submission.task_name)
        if record.job.dataset in dataset_names
    ]
    tables = build_tables(load_task(submission.task_name), table_records)
    return checks, learnbench.render(tables, "markdown")


def _check_record(submission: Submission, path: Path, record: Record) -> None:
    job = record.job
    if STORE.get_path(job) != path or job.model_path or job.settings:
        raise SubmissionError(
            f"{path} was moved, or was run with --set or with a file path as --model. Delete it, "
            "and run the model by name with its default settings."
        )
    model_file = ModelFile(Path(submission.model_path))
    revision = get_model_revision(submission.task_name, model_file, job.profile)
    if job.source_hash != revision:
        raise SubmissionError(
            f"{path} has revision {job.source_hash}, but {submission.model_path} has {revision}. "
            "Merge the base branch, delete the record, and rerun the job."
        )
    if record.failed:
        raise SubmissionError(
            f"{path} has status {record.status!r}. Fix the model, and rerun the job."
        )


def main(base_branch: str) -> int:
    checks: list[CheckResult] = []
    details = "This change submits no model, so there is nothing to check."
    try:
        if submission := load_submission(base_branch):
            checks, details = validate_submission(submission)
    except (SubmissionError, learnbench.LearnbenchError) as error:
        checks, details = [CheckResult("submission", str(error))], ""
    summary = "".join(f"- {escape_markdown(str(check))}\n" for check in checks) + f"\n{details}\n"
    print(summary)
    if summary_path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(summary_path).open("a", encoding="utf-8") as file:
            file.write(summary)
    return 0 if all(check.passed for check in checks) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
