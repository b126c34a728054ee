"""The keyphrase task, through `learnbench run`."""

import json
import shutil
from importlib import metadata
from pathlib import Path

import pandas as pd
import pytest

import learnbench
from learnbench import LearnbenchError
from tests.benchmark.keyphrase.helpers import write_corpus_file, write_extractor_file
from tests.tiny_encoders import HASHING_TEXT


def test_changed_encoder_directory_reruns_the_job(tiny_encoder, disable_mlflow, tagger):
    learnbench.import_corpus(write_corpus_file(), "custom")
    directory = shutil.copytree(tiny_encoder("bert"), "encoder")
    options = {"models": "fusion-rank", "datasets": "custom", "settings": {"encoder": directory}}
    first_record = learnbench.run("keyphrase", **options).records[0]
    Path(directory, "notes.txt").write_text("changed")
    assert learnbench.run("keyphrase", **options).records[0].versions != first_record.versions


def test_run_scores_every_cutoff_and_resumes(run_cli, invoke_cli, tagger):
    result = invoke_cli("data", "import", write_corpus_file(), "--name", "custom")
    assert "2 documents" in result.stdout
    model_path = write_extractor_file("return [('hash tables', 2), ('nothing', 1.5)]")
    command = "run", "keyphrase", "--dataset=custom", "--model=rake", "--model", model_path
    rows = json.loads(run_cli(*command, "--format=json").stdout)
    assert sorted(row["k"] for row in rows) == [5, 5, 10, 10, 15, 15]
    row = next(row for row in rows if (row["model"], row["k"]) == ("custom", 15))
    assert (row["precision"], row["recall"], row["f1"]) == (0.25, 0.25, 0.25)
    assert row["documents_per_s"] > 0
    second_result = invoke_cli(*command)
    assert "2 already done" in second_result.stderr
    assert second_result.stdout.count("jackknife t-test") == 1
    (predictions_path,) = Path("results/keyphrase/custom/custom").glob("*.parquet")
    assert pd.read_parquet(predictions_path).iloc[2].tolist() == ["b", 1, "hash tables", 2.0]
    versions = json.loads(predictions_path.with_suffix(".json").read_text())["versions"]
    assert versions == {name: metadata.version(name) for name in ("en_core_web_sm", "nltk")}

    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{Path('results/mlflow/mlflow.db').absolute()}")
    runs = client.search_runs([client.get_experiment_by_name("learnbench-keyphrase").experiment_id])
    assert 0.25 in [run.data.metrics["f1_at_5"] for run in runs]


def test_failure_on_one_document_is_reported_and_not_scored(disable_mlflow, tagger, tmp_path):
    learnbench.import_corpus(write_corpus_file(), "custom")
    extract_bodies = {
        "raises": "return [('x', 1 / ('hash' in document.text))]",
        "nan": "return [('x', float('nan'))]",
        "unscored": "return ['hash table']",
        "leaking": "return [(document.gold[0], 1)]",
    }
    model_paths = [write_extractor_file(body, name) for name, body in extract_bodies.items()]
    result = learnbench.run(
        "keyphrase",
        models=[*model_paths, "fusion-rank"],
        datasets="custom",
        settings={"encoder": str(tmp_path)},
    )
    causes = {record.job.model: record.cause for record in result.failures}
    assert causes["raises"].startswith("on document b: raises.py:4: ZeroDivisionError")
    assert "finite score" in causes["nan"]
    assert "finite score" in causes["unscored"]
    assert "no attribute 'gold'" in causes["leaking"]
    rows = {row["model"]: row for row in result.tables[0].to_dicts()}
    assert {(row["f1"], row["rank"]) for row in rows.values()} == {(None, None)}
    assert rows["fusion-rank"]["status"] == "skipped"
    assert "MiniLM" not in rows["fusion-rank"]["label"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tune": 2}, "Remove --tune"),
        ({"folds": 1}, "Remove --fold"),
        ({"datasets": "inspek"}, "Did you mean 'inspec'"),
    ],
)
def test_unsupported_option_is_rejected(options, message):
    with pytest.raises(LearnbenchError, match=message):
        learnbench.run("keyphrase", models="rake", **options)


def test_missing_tagger_error_names_the_install_command(monkeypatch):
    monkeypatch.setattr("learnbench.benchmark.keyphrase.documents.TAGGER_PACKAGE", "en_absent")
    with pytest.raises(LearnbenchError, match="-m spacy download en_absent"):
        learnbench.keyphrases(HASHING_TEXT)
    with pytest.raises(LearnbenchError, match="-m spacy download en_absent"):
        learnbench.run("keyphrase", models="rake")


def test_missing_extra_error_names_the_install_command(tagger):
    model_path = write_extractor_file("return []")
    model_path.write_text(
        "from learnbench.benchmark.registry.extras import require_extra\n"
        f"require_extra('absent', extra='pke')\n{model_path.read_text()}"
    )
    with pytest.raises(LearnbenchError, match=r'pip install "\.\[pke\]"'):
        learnbench.run("keyphrase", models=model_path)
    with pytest.raises(LearnbenchError, match=r'pip install "\.\[pke\]"'):
        learnbench.keyphrases(HASHING_TEXT, model=model_path)
