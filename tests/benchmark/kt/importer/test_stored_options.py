"""`predict` reads a log as the model's log was read."""

from pathlib import Path

import pandas as pd
import pytest

import learnbench
from tests.benchmark.kt.importer.helpers import compute_digest

LOG = pd.DataFrame(
    {"who": s, "question": f"q{q}", "score": (s + q) % 3, "date": f"{20 + q}/03/2026"}
    for s in range(12)
    for q in range(3)
)
NEW_LOG = "who,question,score,date\nx,q0,1,03/04/2026\nx,q9,1,01/05/2026\n"


@pytest.fixture
def model_directory():
    kc_table = {"q0": "a", "q1": "a", "q2": "b", "q9": "b"}
    learnbench.import_log(LOG, "course", student="who", pass_mark=2, kc_table=kc_table)
    learnbench.train("question-mean", "course", out="model")
    Path("new.csv").write_text(NEW_LOG)
    return "model"


def test_predict_uses_the_stored_options(model_directory):
    tracing = learnbench.predict(model_directory, "new.csv")
    assert tracing.attempts[["kcs", "correct"]].to_numpy().tolist() == [["a", 0], ["b", 0]]
    assert tracing.attempts.time.dt.month.tolist() == [4, 5]
    assert "--pass-mark 2" in str(tracing)


@pytest.mark.parametrize(
    ("arguments", "expected_answer"),
    [
        ([], 0),
        (["--pass-mark=1"], 1),
        (["--no-stored-options", "--student=who", "--date-order=dmy"], 1),
    ],
)
def test_command_overrides_the_stored_options(
    model_directory, invoke_cli, arguments, expected_answer
):
    invoke_cli("predict", model_directory, "new.csv", "--figures=none", *arguments)
    assert pd.read_csv("predictions/attempts.csv").correct.tolist() == [expected_answer] * 2


def test_stored_options_that_do_not_fit_a_log_are_skipped(model_directory):
    log = pd.DataFrame({"student": "x", "question": ["q0"], "correct": 1, "date": "03/25/2026"})
    assert learnbench.predict(model_directory, log).attempts.correct.tolist() == [1]
    export = learnbench.export_dataset("course", "out.csv")
    assert learnbench.predict(model_directory, export).attempts.correct.sum() == 12


def test_options_are_not_part_of_the_digest():
    verdicts = LOG.assign(score=LOG.score == 2).rename(columns={"who": "student"})
    assert compute_digest(verdicts) == compute_digest(LOG, student="who", pass_mark=2)
    learnbench.import_log(verdicts, "course")  # the same data needs no `replace`
