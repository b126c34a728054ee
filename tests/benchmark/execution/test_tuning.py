import textwrap
from pathlib import Path

import pytest

import learnbench
from learnbench.benchmark.execution.tuning import HyperparameterSearch
from learnbench.benchmark.kt.datasets.simulator import simulate
from learnbench.benchmark.kt.folds import split_students
from learnbench.benchmark.registry.discovery import select_models
from tests.helpers import make_record

pytestmark = pytest.mark.usefixtures("disable_mlflow")


@pytest.fixture
def tunable_model():
    """Write a model whose AUC increases with `skill`, and which logs each call of `predict`."""
    source = """
        from dataclasses import dataclass
        import numpy as np
        from learnbench.benchmark.errors import LearnbenchError
        from learnbench.benchmark.kt.contract import KTModel
        from learnbench.benchmark.model import Between

        @dataclass(frozen=True)
        class Settings:
            skill: float = 0.0
            depth: int = 1

        class Tunable(KTModel):
            Config = Settings
            space = {"skill": Between(0.1, 1.0), "depth": Between(1, 3)}

            def fit(self, train, valid):
                if self.config.depth == 3:
                    raise LearnbenchError("Training diverged.")
                rates = np.bincount(train.question, train.correct) / np.bincount(train.question)
                noise = np.random.default_rng(0).random(len(rates))
                self.rates = self.config.skill * rates + (1 - self.config.skill) * noise

            def predict(self, log):
                with open(__file__ + ".calls", "a") as file:
                    print(self.config.skill, len(log), file=file)
                return self.rates[log.question]
        """
    Path("tunable.py").write_text(textwrap.dedent(source))
    return "tunable.py"


def test_trials_use_only_validation_students_and_only_the_best_trial_is_tested(tunable_model):
    (record,) = learnbench.run("kt", models=tunable_model, folds=0, tune=10).records
    assert len(record.trials) == 10
    assert record.trials[0].settings == {}
    assert {trial.settings["depth"] for trial in record.trials if trial.merit is None} == {3}
    successful_trials = [trial for trial in record.trials if trial.merit]
    trial_count = len(successful_trials)
    calls = [line.split() for line in Path("tunable.py.calls").read_text().splitlines()]
    validation_size = len(simulate().log.select(split_students(400, 0).valid))
    assert [int(size) for _, size in calls[:trial_count]] == [validation_size] * trial_count
    best_trial = max(successful_trials, key=lambda trial: trial.merit)
    assert {float(skill) for skill, _ in calls[trial_count:]} == {best_trial.settings["skill"]}
    assert record.metrics["auc"] > 0.6


def test_tuned_and_default_results_are_ranked_in_separate_tables(tunable_model):
    models = [tunable_model, "majority"]
    learnbench.run("kt", models=models)
    tuned_run = learnbench.run("kt", models=models, tune=3)
    default_table, tuned_table = learnbench.table("kt")
    assert tuned_table.title.endswith("tuned with 3 trials")
    for table, trial_count in ((default_table, 0), (tuned_table, 3)):
        ranks_and_trials = [(row["rank"], row["trials"]) for row in table.to_dicts()]
        assert ranks_and_trials == [(1, trial_count), (2, trial_count)]
    assert "it declares nothing to tune" in tuned_table.to_dicts()[1]["notes"]
    repeated_run = learnbench.run("kt", models=models, tune=3)
    finish_times = {record.finished for record in repeated_run.records}
    assert finish_times == {record.finished for record in tuned_run.records}


def test_explicit_setting_is_not_tuned(tunable_model):
    result = learnbench.run("kt", models=tunable_model, folds=0, tune=3, settings={"depth": 1})
    (record,) = result.records
    assert [list(trial.settings) for trial in record.trials] == [[], ["skill"], ["skill"]]


def test_variant_has_an_empty_search_space():
    job = make_record(trials=5, config={"decay": 0.0}).job
    (model_file,) = select_models("kt", ["tgmn-base"])
    assert not HyperparameterSearch.from_job(job, model_file.load()).space
