"""The scripts in .ci that the submission workflow runs."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import learnbench
from learnbench.benchmark.submissions.verify import RANDOM_LABEL_RUN_COUNT
from tests.paths import PROJECT_ROOT

RULES_PATH = PROJECT_ROOT / ".ci/submission_rules.py"
rules = SimpleNamespace(**runpy.run_path(str(RULES_PATH)))
MODEL_PATH = "learnbench/baselines/my_model.py"
RECORD_PATH = f"{rules.RECORDS_DIRECTORY}/kt/simulated/my-model/fold0-a.json"
VALID_CHANGES = {MODEL_PATH: "A", RECORD_PATH: "A"}


def write_record(*, minutes=1, thread_count=1, device="cpu", profile="cpu", status="ok"):
    record = {
        "status": status,
        "seconds": 60 * minutes,
        "job": {"device": device, "profile": profile},
        "hardware": {"threads": thread_count},
    }
    Path("record.json").write_text(json.dumps(record))
    return "record.json"


@pytest.mark.parametrize(
    "other_path",
    [
        "learnbench/benchmark/kt/metrics.py",
        "learnbench/baselines/dkt.py",
        "learnbench/baselines/_apex/network.py",
        f"{rules.RECORDS_DIRECTORY}/kt/simulated/dkt/fold0-a.json",
        "learnbench/leaderboard/verified.json",
        "learnbench/benchmark/registry/revisions.json",
        "tests/regression/expected.jsonl",
        ".github/workflows/submission.yml",
        "constraints.txt",
    ],
)
def test_a_submission_may_not_change_other_files(other_path):
    expected = rules.Submission("kt", MODEL_PATH, [RECORD_PATH])
    assert rules.find_submission(VALID_CHANGES | {"docs/models.md": "M"}) == expected
    with pytest.raises(rules.SubmissionError):
        rules.find_submission(VALID_CHANGES | {other_path: "M"})


def test_an_update_may_add_records_but_not_delete_them():
    changes = VALID_CHANGES | {MODEL_PATH: "M", "learnbench/baselines/_my_model_a.py": "M"}
    assert rules.find_submission(changes)
    with pytest.raises(rules.SubmissionError):
        rules.find_submission(changes | {RECORD_PATH.replace("fold0", "fold1"): "D"})


def test_other_pull_requests_pass_unless_they_change_the_verified_list():
    paths = ["learnbench/benchmark/job.py", "learnbench/baselines/dkt.py", *rules.LOCK_PATHS]
    assert rules.find_submission(dict.fromkeys(paths, "M")) is None
    with pytest.raises(rules.SubmissionError):
        rules.find_submission({rules.VERIFIED_PATH: "M"})


@pytest.mark.parametrize(
    ("task_name", "fields"),
    [
        ("kt", {"minutes": 15, "thread_count": 2}),
        ("kt", {"minutes": 15, "profile": "paper"}),
        ("keyphrase", {"minutes": 45}),
        ("kt", {"status": "skipped", "device": "cuda"}),
    ],
)
def test_a_record_within_the_time_limit_is_accepted(task_name, fields):
    rules.check_verification_time(task_name, write_record(**fields))


@pytest.mark.parametrize(
    ("task_name", "fields", "message"),
    [
        ("kt", {"minutes": 16}, "about 48 minutes, and the workflow's limit is 45"),
        ("kt", {"minutes": 5, "thread_count": 8}, "about 60 minutes"),
        ("kt", {"minutes": 90, "profile": "paper"}, "--profile cpu"),
        ("weighting", {"minutes": 46}, "about 46 minutes"),
        ("kt", {"device": "cuda"}, "no GPU"),
        ("kt", {"thread_count": None}, "not a valid record"),
    ],
)
def test_a_record_that_the_runner_cannot_verify_is_rejected(task_name, fields, message):
    with pytest.raises(rules.SubmissionError, match=message):
        rules.check_verification_time(task_name, write_record(**fields))


def test_the_time_limit_matches_the_workflow_and_verify():
    workflow = (PROJECT_ROOT / ".github/workflows/submission.yml").read_text()
    assert f"timeout-minutes: {2 * rules.MAX_VERIFICATION_MINUTES}\n" in workflow
    assert rules.KT_RUN_COUNT == 1 + RANDOM_LABEL_RUN_COUNT


def test_a_submission_gets_a_row_in_the_summary(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__", "fold*.json")
    shutil.copytree(PROJECT_ROOT / "learnbench", "learnbench", ignore=ignore)
    for name in (".gitignore", "tox.ini"):
        shutil.copy(PROJECT_ROOT / name, name)
    environment = os.environ | {
        "PYTHONPATH": str(tmp_path),
        "GITHUB_STEP_SUMMARY": "summary.md",
        "MLFLOW_TRACKING_URI": "none://",
    }

    def run_command(*command):
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def commit_package():
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
        run_command("git", "add", "learnbench")
        run_command("git", *identity, "commit", "-m", "Add")

    run_command("git", "init")
    commit_package()
    run_command("git", "branch", "base")
    assert run_command(sys.executable, "-IS", RULES_PATH, "base") == "is_submission=false\n"
    assert learnbench.new_model("kt", "my-model") == tmp_path / MODEL_PATH
    options = ["--model=my-model", "--fold=0", "--results", rules.RECORDS_DIRECTORY]
    run_command(sys.executable, "-m", "learnbench", "run", "kt", *options)
    commit_package()
    assert run_command(sys.executable, "-IS", RULES_PATH, "base") == "is_submission=true\n"
    run_command(sys.executable, PROJECT_ROOT / ".ci/submission.py", "base")
    summary = Path("summary.md").read_text()
    assert summary.count("- passed") == 7
    assert "| my-model" in summary
