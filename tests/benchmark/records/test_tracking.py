import os
from pathlib import Path
from unittest.mock import patch

from tests.benchmark.run_helpers import (
    create_mlflow_client,
    list_mlflow_runs,
    read_record_files,
    run_models,
)
from tests.helpers import find_free_port


def test_unreachable_tracking_server_loses_no_record_and_warns_once(caplog):
    with patch.dict(os.environ, MLFLOW_TRACKING_URI=f"http://127.0.0.1:{find_free_port()}"):
        result = run_models("majority", folds=[0, 1])
    assert (result.failures, len(read_record_files())) == ([], 2)
    assert caplog.text.count("Logging to MLflow failed") == 1


def test_tracking_survives_url_characters_in_the_directory_and_a_deleted_experiment(caplog):
    results = "50% of a%20b? #1"
    run_models("majority", folds=0, results=results)
    client = create_mlflow_client(results)
    client.delete_experiment(client.get_experiment_by_name("learnbench-kt").experiment_id)
    run_models("majority", folds=1, results=results)

    assert "MLflow" not in caplog.text
    runs = list_mlflow_runs(results)
    assert sorted(run.data.params["fold"] for run in runs) == ["0", "1"]
    assert [len(client.list_artifacts(run.info.run_id)) for run in runs] == [1, 1]
    assert len(list(Path(results, "mlflow/artifacts").rglob("fold*.json"))) == 2
    assert {path.name for path in Path().iterdir()} == {"home", results}
