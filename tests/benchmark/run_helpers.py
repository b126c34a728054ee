"""Run KT jobs and read their output from the `results` directory of a test."""

from pathlib import Path
from urllib.parse import quote

import learnbench

# The body of a `fit` method that appends the job's fold to the file "fitted_folds".
LOG_FOLD = "open('fitted_folds', 'a').write(f'{self.context.seed}')"


def run_models(*models, quiet=True, **options):
    return learnbench.run("kt", models=models, quiet=quiet, device="cpu", **options)


def read_fitted_folds():
    path = Path("fitted_folds")
    return path.read_text() if path.exists() else ""


def read_record_files():
    return {path: path.read_bytes() for path in Path("results/kt").rglob("*.json")}


def create_mlflow_client(results="results"):
    from mlflow import MlflowClient

    database_path = Path(results, "mlflow/mlflow.db").absolute()
    return MlflowClient(f"sqlite:///{quote(str(database_path))}")


def list_mlflow_runs(results="results"):
    client = create_mlflow_client(results)
    return client.search_runs([client.get_experiment_by_name("learnbench-kt").experiment_id])
