"""`learnbench new` and `learnbench check`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import learnbench
from learnbench import LearnbenchError
from learnbench.benchmark.execution.processes import SubprocessCall
from tests.benchmark.submissions.helpers import get_errors, run_first_fold


@pytest.fixture(autouse=True)
def check_in_forkserver(monkeypatch):
    """Avoid one import of torch per check. test_workflow.py covers the spawned interpreter."""
    monkeypatch.setattr(
        "learnbench.benchmark.submissions.check.SubprocessCall",
        lambda *args, **_: SubprocessCall(*args),
    )


@pytest.mark.parametrize(("task", "check_count"), [("kt", 5), ("keyphrase", 4), ("weighting", 4)])
def test_a_new_model_passes_its_checks_runs_and_verifies(task, check_count, disable_mlflow, tagger):
    path = learnbench.new_model(task, "my-model")
    assert path == Path.cwd() / "my_model.py"
    subprocess.check_call(
        [sys.executable, "-m", "ruff", "format", "--check", "--line-length=100", path]
    )
    checks = learnbench.check_model(path)
    assert (len(checks), get_errors(checks)) == (check_count, {})
    record_path = run_first_fold(path, task)
    assert learnbench.verify(record_path).passed
    record = json.loads(record_path.read_text())
    key = next(iter(record["paired"]))
    record["paired"][key] = [value + 1 for value in record["paired"][key]]
    record_path.write_text(json.dumps(record))
    assert "paired" in get_errors(learnbench.verify(record_path).checks)["scores"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("custom", "already exists"), ("dkt", "is installed"), ("../Up", "not a valid model name")],
)
def test_new_rejects_a_used_or_invalid_name(name, message):
    Path("custom.py").write_text("original")
    with pytest.raises(LearnbenchError, match=message):
        learnbench.new_model("kt", name)
    assert Path("custom.py").read_text() == "original"


@pytest.mark.parametrize(
    ("original", "replacement", "check_name", "expected_message"),
    [
        ("np.cumsum(residuals) - residuals", "np.cumsum(residuals)", "leak", "answer"),
        ("train.correct.mean()", "np.random.default_rng().random()", "determinism", "Seed"),
        ("self.rates = ", "self.extra = {}\n        self.rates = ", "save and reload", "state()"),
        ("0.01, 0.99)", "0.01, 0.99)[1:]", "contract", "predict returned shape"),
        ("def count_parameters", "def get_size", "contract", "Define count_parameters"),
        ("import numpy", "import numpi", "file", "custom.py:3: ModuleNotFoundError"),
    ],
    ids=["leak", "determinism", "reload", "shape", "parameter-count", "import"],
)
def test_a_defect_fails_only_the_matching_check(
    original, replacement, check_name, expected_message
):
    path = learnbench.new_model("kt", "custom")
    assert original in path.read_text()
    path.write_text(path.read_text().replace(original, replacement))
    errors = get_errors(learnbench.check_model(path))
    assert [*errors] == [check_name]
    assert expected_message in errors[check_name]


def test_an_extractor_with_state_across_documents_fails(tagger):
    path = learnbench.new_model("keyphrase", "custom")
    count_calls = "self.calls = getattr(self, 'calls', 0) + 1; counts[f'call {self.calls}'] = 99; "
    path.write_text(path.read_text().replace("return best(", f"{count_calls}return best("))
    assert [*get_errors(learnbench.check_model(path))] == ["independence"]
