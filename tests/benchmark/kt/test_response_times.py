from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import learnbench
from learnbench.benchmark.kt.contract import KTModel
from learnbench.benchmark.kt.datasets.sources import DATASET_STORE, load_dataset
from learnbench.benchmark.kt.log import Log
from learnbench.benchmark.kt.protocol import evaluate_model
from learnbench.benchmark.kt.response_times import hide_response_times
from learnbench.benchmark.model import Context, NoConfig
from tests.helpers import make_random_dataset

DAY = 86_400
PREDICT_FROM_GAP = (
    "gaps = np.diff(log.time, prepend=0)\nreturn np.where((log.step > 0) & (gaps < 50), 0.9, 0.1)"
)


class OwnGapModel(KTModel):
    def fit(self, train, valid):
        pass

    def predict(self, log):
        return np.where((log.step > 0) & (np.diff(log.time, prepend=0) < 50), 0.9, 0.1)


def make_answer_time_dataset(time_marks):
    """A correct answer takes 10 seconds, and an incorrect answer takes 90."""
    dataset = make_random_dataset([40] * 100)
    time = np.where(dataset.log.correct, 10.0, 90.0).cumsum()
    return replace(dataset, log=replace(dataset.log, time=time), time_marks=time_marks)


def test_answer_times_keep_earlier_times_and_whole_hours_of_the_current_gap():
    time = np.array([7230.0, 7250, 7345, 7345 + 2 * DAY + 40, 7345 + 2 * DAY + 55, -100, -200])
    zeros = np.zeros(7, dtype=int)
    log = Log(offsets=np.array([0, 5, 7]), question=zeros, correct=zeros, time=time)
    expected = [7200, 7230, 7250, 7345 + 2 * DAY, 7345 + 2 * DAY + 40, -3600, -100]
    assert hide_response_times(log, "answer").time.tolist() == expected
    assert hide_response_times(log, "start") is log


@pytest.mark.parametrize(("time_marks", "auc"), [(None, 0.5), ("answer", 0.5), ("start", 1.0)])
def test_own_gap_predicts_the_answer_only_if_times_are_declared_as_starts(time_marks, auc):
    dataset = make_answer_time_dataset(time_marks)
    outcome, _ = evaluate_model(OwnGapModel, NoConfig(), dataset, 0, Context())
    assert outcome.metrics["auc_without_first"] == pytest.approx(auc, abs=0.05)


def test_train_and_predict_hide_response_times(write_model_file):
    DATASET_STORE.save_imported_dataset("timed", make_answer_time_dataset(None), replace=False)
    model_path = write_model_file("own_gap", PREDICT_FROM_GAP)
    learnbench.train(model_path, "timed", out="model")
    model = learnbench.load_model("model", model_file=model_path)
    assert model.origin.validation["auc"] == pytest.approx(0.5, abs=0.08)
    times = pd.Timestamp("2026-03-09 09:00:05") + pd.to_timedelta([0, 90, 100, 190], unit="s")
    log = pd.DataFrame({"student": "a", "question": list("0123"), "correct": [1, 0, 1, 0]})
    attempts = learnbench.predict(model, log.assign(time=times)).attempts
    assert attempts.probability.tolist() == [0.1, 0.9, 0.1, 0.9]  # from the previous gaps
    assert attempts.time.tolist() == times.tolist()


@pytest.mark.parametrize(("name", "expected"), [("dbe-kt22", "start"), ("kddcup2010", None)])
def test_built_in_source_declares_its_time_marks(name, expected, tmp_path):
    make_answer_time_dataset(None).save(tmp_path / "data.npz")
    assert load_dataset(name, tmp_path / "data.npz").time_marks == expected
