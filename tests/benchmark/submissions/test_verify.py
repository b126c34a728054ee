"""`learnbench verify`."""

import json
from pathlib import Path

import pytest

import learnbench
from learnbench import LearnbenchError
from tests.benchmark.submissions.helpers import get_errors, run_first_fold

pytestmark = pytest.mark.usefixtures("disable_mlflow")


def test_an_edited_score_exits_with_status_1(invoke_cli):
    record_path = run_first_fold("question-mean")
    record = json.loads(record_path.read_text())
    record["metrics"]["auc"] += 0.001
    record_path.write_text(json.dumps(record))
    result = invoke_cli("verify", record_path)
    assert result.returncode == 1
    assert "FAILED  scores: The record has auc" in result.stdout


@pytest.mark.parametrize(
    "edit_record",
    [
        lambda record: record["costs"].update(auc=0.99),
        lambda record: record["costs"].update(parameters=1),
        lambda record: record["paired"]["auc"].sort(),
        lambda record: record["job"]["config"].update(prior=999),
        lambda record: (
            record["hardware"].update(cpu="Other"),
            record["metrics"].update(auc=record["metrics"]["auc"] + 0.004),
        ),
    ],
    ids=["score-as-cost", "parameters", "paired", "config", "other-machine"],
)
def test_an_edit_to_another_field_fails(edit_record):
    record_path = run_first_fold("question-mean")
    edit_record(record := json.loads(record_path.read_text()))
    record_path.write_text(json.dumps(record))
    assert [*get_errors(learnbench.verify(record_path).checks)] == ["scores"]


def test_a_model_that_memorized_the_labels_passes_the_audit_and_fails_verification(
    write_model_file,
):
    prefixes = "(log.question[i - step : i + 1].tobytes() for i, step in enumerate(log.step))"
    fit = (
        "from learnbench.benchmark.kt.datasets.simulator import simulate\n"
        f"log = simulate().log\nself.labels = dict(zip({prefixes}, log.correct))"
    )
    predict = f"return np.array([0.4 + 0.2 * self.labels.get(key, 0.5) for key in {prefixes}])"
    record_path = run_first_fold(write_model_file("memorizer", predict, fit))
    assert json.loads(record_path.read_text())["metrics"]["auc"] > 0.9
    assert [*get_errors(learnbench.verify(record_path).checks)] == ["memorization"]


def test_certify_marks_the_row_until_the_record_is_edited(write_model_file, monkeypatch):
    def get_verified_and_stale():
        (row,) = learnbench.table("kt")[0].rows
        return row.is_verified, row.is_stale

    record_path = run_first_fold(model_path := write_model_file("custom"))
    with pytest.raises(LearnbenchError, match="not a published record"):
        learnbench.verify(record_path, certify=True)
    for module in ("ranking", "submissions.verify"):
        monkeypatch.setattr(
            f"learnbench.benchmark.{module}.list_published_directories",
            lambda: [Path.cwd() / "results"],
        )
    model_path.write_text(f"{model_path.read_text()}# first edit\n")
    assert learnbench.verify(record_path).passed
    assert get_verified_and_stale() == (False, True)
    assert learnbench.verify(record_path, certify=True).passed
    assert get_verified_and_stale() == (True, True)
    record_path.write_text(record_path.read_text().replace('"auc":0.5', '"auc":0.9'))
    model_path.write_text(f"{model_path.read_text()}# second edit\n")
    assert get_verified_and_stale() == (False, True)
