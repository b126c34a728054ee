"""The rules for a submission's changed paths and for the run time of its records.

The workflow runs the base branch's copy of this file before installing anything, so the file
imports only the standard library. The script prints `is_submission=true` or `is_submission=false`.
"""

import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

RECORDS_DIRECTORY = "learnbench/leaderboard/records"
VERIFIED_PATH = "learnbench/leaderboard/verified.json"
LOCK_PATHS = ("learnbench/benchmark/registry/revisions.json", "tests/regression/expected.jsonl")
# Half of the workflow's timeout. The other half allows for installation and a slower processor.
MAX_VERIFICATION_MINUTES = 45
RUNNER_CORE_COUNT = 2
KT_RUN_COUNT = 3  # one rerun, and up to two runs with random labels

_TASK_BY_PACKAGE = {
    "baselines": "kt",
    "tgmn": "kt",
    "keyphrase": "keyphrase",
    "weighting": "weighting",
}
_MODEL_PATTERN = re.compile(rf"learnbench/({'|'.join(_TASK_BY_PACKAGE)})/([^_./][^/]*)\.py")


class SubmissionError(Exception):
    """The pull request breaks a rule. The message tells the contributor what to change."""


@dataclass(frozen=True)
class Submission:
    task_name: str
    model_path: str
    record_paths: list[str]


def load_submission(base_branch: str) -> Submission | None:
    """Apply every rule to the commits since `base_branch`. Return None if they submit no model."""
    submission = find_submission(list_changes(base_branch))
    if submission:
        for path in submission.record_paths:
            check_verification_time(submission.task_name, path)
    return submission


def list_changes(base_branch: str) -> dict[str, str]:
    """Map each path that differs from `base_branch` to its git status: A, M or D."""
    command = ["git", "diff", "--name-status", "--no-renames", "-z", f"{base_branch}...HEAD", "--"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise SubmissionError(
            f"git cannot compare HEAD with {base_branch}. Fetch that branch, or pass another."
        )
    fields = result.stdout.split("\0")
    return dict(zip(fields[1::2], fields[::2], strict=False))


def find_submission(changes: dict[str, str]) -> Submission | None:
    """Return the submission in `changes`, or None if they add neither a model nor records."""
    if VERIFIED_PATH in changes:
        raise SubmissionError(
            f"Only a maintainer's `verify --certify` writes {VERIFIED_PATH}. Revert that change."
        )
    matches = [match for path in changes if (match := _MODEL_PATTERN.fullmatch(path))]
    record_paths = [path for path in changes if path.startswith(f"{RECORDS_DIRECTORY}/")]
    if not record_paths and not any(changes[match[0]] == "A" for match in matches):
        return None
    if len(matches) != 1 or changes[matches[0][0]] == "D":
        raise SubmissionError(
            f"A submission adds or updates exactly one model file, and this pull request changes "
            f"{len(matches)}. Open one pull request for each model."
        )
    model_path, package, stem = matches[0].group(0, 1, 2)
    task_name = _TASK_BY_PACKAGE[package]
    model_name, stem = re.escape(stem.lower().replace("_", "-")), re.escape(stem)
    statuses_by_pattern = {
        re.escape(model_path): "AM",
        rf"{RECORDS_DIRECTORY}/{task_name}/[^/]+/{model_name}/[^/]+\.json": "A",
        rf"learnbench/{package}/_{stem}_\w+\.py|tests/test_{stem}\.py": "A" + changes[model_path],
        r"docs/[\w-]+\.md": "AM",
    }
    for path, status in changes.items():
        if path in LOCK_PATHS:
            raise SubmissionError(
                f"A submission may not change {path}. Revert that change and rerun the jobs. A "
                "maintainer runs `tox -e lock-revisions` after merging."
            )
        if not any(
            re.fullmatch(pattern, path) and status in allowed_statuses
            for pattern, allowed_statuses in statuses_by_pattern.items()
        ):
            raise SubmissionError(
                f"A submission may not change {path}. It may change the model and the docs, and "
                "add the model's records. Move other changes to a separate pull request."
            )
    if not record_paths:
        raise SubmissionError(
            f"The submission has no records of {model_path}. Run the model with --results "
            f"{RECORDS_DIRECTORY}, and commit the records."
        )
    return Submission(task_name, model_path, record_paths)


def check_verification_time(task_name: str, record_path: str) -> None:
    """Raise if the workflow's runner could not verify the record in MAX_VERIFICATION_MINUTES."""
    try:
        record = json.loads(Path(record_path).read_bytes())
        if record["status"] != "ok":  # only records with scores are verified
            return
        device, profile = record["job"]["device"], record["job"]["profile"]
        minutes, thread_count = float(record["seconds"]) / 60, int(record["hardware"]["threads"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise SubmissionError(
            f"{record_path} is not a valid record ({error!r}). Delete it, and rerun the job."
        ) from None
    alternative = "ask a maintainer to verify and commit the record"
    if device != "cpu":
        raise SubmissionError(
            f"{record_path} was run on {device}, and the workflow's runner has no GPU. Replace it "
            f"with a run with --device cpu, or {alternative}."
        )
    run_count = KT_RUN_COUNT if task_name == "kt" else 1
    estimated_minutes = run_count * minutes * max(1, thread_count / RUNNER_CORE_COUNT)
    if not estimated_minutes <= MAX_VERIFICATION_MINUTES:
        remedy = "a smaller dataset or model" if profile == "cpu" else "--profile cpu"
        raise SubmissionError(
            f"{record_path} took {minutes:.0f} minutes (profile {profile}, threads {thread_count})."
            f" Verifying it on {RUNNER_CORE_COUNT} cores would take about {estimated_minutes:.0f} "
            f"minutes, and the workflow's limit is {MAX_VERIFICATION_MINUTES}. Replace it with a "
            f"run with {remedy}, or {alternative}."
        )


if __name__ == "__main__":
    try:
        print(f"is_submission={'true' if load_submission(sys.argv[1]) else 'false'}")
    except SubmissionError as error:
        sys.exit(str(error))
