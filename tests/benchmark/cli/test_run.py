import json
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import learnbench
from tests.benchmark.run_helpers import create_mlflow_client, list_mlflow_runs


def test_run_writes_predictions_logs_to_mlflow_and_prints_the_table(run_cli, invoke_cli):
    result = run_cli("run", "kt", "--model", "dkt", "--model", "majority", "--set", "max_epochs=2")
    assert result.returncode == 0
    assert result.stdout.startswith("simulated (simulated data), cpu profile")
    assert "Nadeau-Bengio" in result.stdout
    assert " left" in result.stderr
    assert invoke_cli("table", "kt").stdout == result.stdout
    best_row = json.loads(invoke_cli("table", "kt", "--format", "json").stdout)[0]
    assert (best_row["model"], best_row["rank"]) == ("dkt", 1)
    assert best_row["settings"] == {"max_epochs": 2}

    folds = [pd.read_parquet(path) for path in Path("results/kt/simulated/dkt").glob("*.parquet")]
    aucs = [roc_auc_score(fold.correct, fold.probability) for fold in folds]
    assert sum(aucs) / 5 == pytest.approx(best_row["auc"])
    scored_attempts = pd.concat(folds)[["student", "step"]]
    attempt_count = learnbench.fetch_dataset("simulated").counts["attempts"]
    assert len(scored_attempts) == len(scored_attempts.drop_duplicates()) == attempt_count

    dkt_runs = [run for run in list_mlflow_runs() if run.data.params["model"] == "dkt"]
    assert sorted(run.data.metrics["auc"] for run in dkt_runs) == pytest.approx(sorted(aucs))
    client, run_id = create_mlflow_client(), dkt_runs[0].info.run_id
    assert len(client.get_metric_history(run_id, "valid_auc")) == 2
    assert len(client.list_artifacts(run_id)) == 1


def test_failing_models_are_recorded_with_a_cause_and_do_not_stop_the_run(
    invoke_cli, write_model_file
):
    Path("typo.py").write_text("def (:\n")
    Path("empty.py").write_text("")
    kill_self = "os.kill(os.getpid(), 9)"
    leave_orphan = f"{kill_self} if os.fork() else (time.sleep(2), os._exit(0))"
    expected = {
        write_model_file("raises", fit="1 / 0"): ("failed", "raises.py:8: ZeroDivisionError"),
        write_model_file("allocates", fit="np.empty(2**55)"): ("failed", "Out of memory"),
        write_model_file("killed", fit=kill_self): ("failed", "out of memory"),
        write_model_file("orphan", fit=leave_orphan): ("failed", "killed"),
        write_model_file("exits", fit="raise SystemExit(0)"): ("failed", "SystemExit"),
        write_model_file("nan", "return np.full(len(log), np.nan)"): ("failed", "NaN"),
        write_model_file("short", "return np.zeros(len(log) - 1)"): ("failed", "returned shape"),
        write_model_file("leaks", "return log.correct"): ("leaking", "step 1 of"),
        write_model_file("skips", fit="raise Skip('needs a GPU')"): ("skipped", "needs a GPU"),
        write_model_file("valid"): ("ok", ""),
        Path("typo.py"): ("failed", "SyntaxError"),
        Path("empty.py"): ("failed", "defines 0 models"),
    }
    model_options = [f"--model={path}" for path in expected]
    result = invoke_cli("run", "kt", "--fold", 0, "--format", "json", *model_options)
    assert result.returncode == 1
    rows = {row["model"]: row for row in json.loads(result.stdout)}
    for path, (status, cause) in expected.items():
        assert rows[path.stem]["status"] == status
        assert cause in rows[path.stem]["notes"][0]
