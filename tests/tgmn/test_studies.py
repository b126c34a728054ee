import json
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import stats

import learnbench
from learnbench.baselines.dkt import DKT
from learnbench.benchmark.kt.datasets.simulator import simulate
from learnbench.benchmark.kt.datasets.sources import DATASET_STORE
from learnbench.benchmark.kt.kit import cpu_ops
from learnbench.benchmark.kt.kit.memory import write_then_read
from learnbench.benchmark.model import Context
from learnbench.benchmark.ranking import build_tables
from learnbench.benchmark.registry.discovery import select_models
from learnbench.benchmark.task import load_task
from learnbench.tgmn.studies import profiling, scaling
from learnbench.tgmn.studies.ablation import Ablation
from learnbench.tgmn.studies.clustering import Clustering, find_elbow_index
from learnbench.tgmn.studies.embeddings import find_convergence_epoch
from learnbench.tgmn.tgmn import TGMN
from tests.helpers import build_model, make_random_dataset, make_record

SMALL_SETTINGS = {"width": 8, "max_epochs": 2, "pretrain_steps": 20}
WORDS = ["add", "divide", "shape", "angle", "graph"]


@pytest.fixture
def encoder_directory(tmp_path):
    """Save a tiny BERT with random weights, whose vocabulary has WORDS and the digits."""
    from transformers import BertConfig, BertModel, BertTokenizer

    directory = str(tmp_path / "bert")
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *"0123456789"]
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 16}
    torch.manual_seed(0)
    network = BertModel(BertConfig(vocab_size=len(tokens), num_hidden_layers=1, **sizes))
    network.save_pretrained(directory)
    tokenizer = BertTokenizer(vocab={token: index for index, token in enumerate(tokens)})
    tokenizer.save_pretrained(directory)
    return directory


def save_small_dataset(name, *, with_text=False):
    dataset = simulate(student_count=30, question_count=40)
    if with_text:
        question_texts = [
            f"{WORDS[kcs[0] // 4]} {' '.join(str(question))}"
            for question, kcs in enumerate(dataset.course.question_kcs)
        ]
        kc_texts = [WORDS[kc // 4] for kc in range(20)]
        course = replace(dataset.course, question_text=question_texts, kc_text=kc_texts)
        dataset = replace(dataset, course=course)
    dataset.save(DATASET_STORE.get_path(name))
    return dataset


def list_file_names(directory):
    return {path.name for path in Path(directory).iterdir()}


def test_variants_share_one_implementation_and_run_only_when_selected():
    assert not [file for file in select_models("kt", []) if "variants" in file.path.parts]
    model_classes = [file.load() for file in select_models("kt", list(Ablation.models))]
    for model_class in model_classes:
        assert model_class.run_window is TGMN.run_window
        assert model_class.ranked == (model_class is TGMN)
    for profile in ("cpu", "paper"):
        configs = [vars(model_class.create_config(profile)) for model_class in model_classes]
        changes = [dict(after.items() - before.items()) for before, after in pairwise(configs)]
        assert changes == [{"sequence_context": True}, {"decay": 0.02}, {"status_encoding": True}]


def test_ablation_compares_every_variant_with_the_previous_variant():
    aucs = 0.7 + np.random.default_rng(0).normal(0, 0.002, (4, 5)) + [[0], [0.02], [0.02], [0.02]]
    records = [
        replace(
            record := make_record(model, fold, aucs[model_index, fold]),
            paired=record.paired | {"accuracy": [0.6] * 4},
        )
        for model_index, model in enumerate(Ablation.models)
        for fold in range(5)
    ]
    report = Ablation().build_report({"kt": build_tables(load_task("kt"), records[:-1])})
    rows = report.tables["ablation"].rows
    assert [row["folds"] for row in rows] == [5, 5, 5, 4]
    assert rows[1]["auc_gain"] == pytest.approx((aucs[1] - aucs[0]).mean())
    assert rows[1]["auc_p_paper"] == pytest.approx(stats.ttest_rel(aucs[1], aucs[0]).pvalue)
    assert rows[1]["auc_p_paper"] < rows[1]["auc_p"] < 0.05 < rows[2]["auc_p"]
    assert rows[3]["auc_gain"] == pytest.approx((aucs[3] - aucs[2])[:4].mean())
    assert rows[0]["auc_gain"] is rows[3]["auc_p"] is None


def test_study_command_runs_resumes_logs_and_writes_its_files(run_cli, invoke_cli):
    from mlflow import MlflowClient

    save_small_dataset("small")
    settings = [f"--set={key}={value}" for key, value in SMALL_SETTINGS.items()]
    command = ["study", "ablation", "--dataset=small", "--fold=0", "--format=json", *settings]
    first_run, second_run = run_cli(*command), invoke_cli(*command)
    assert [row["model"] for row in json.loads(first_run.stdout)] == list(Ablation.models)
    assert first_run.stdout == second_run.stdout
    assert "4 already done" in second_run.stderr
    file_names = list_file_names("results/studies/ablation")
    assert file_names == {"ablation.csv", "ablation.png", "tables.md"}
    rows = learnbench.table("kt")[0].to_dicts()
    assert {row["model"] for row in rows if row["variant"]} == set(Ablation.models[:3])
    client = MlflowClient(f"sqlite:///{Path('results/mlflow/mlflow.db').absolute()}")
    experiment = client.get_experiment_by_name("learnbench-kt")
    assert len(client.search_runs([experiment.experiment_id])) == 4


def test_tgmn_uses_available_text_and_reloads_without_the_encoder(encoder_directory):
    dataset = save_small_dataset("texts", with_text=True)
    settings = SMALL_SETTINGS | {"text_encoder": encoder_directory}
    model = learnbench.train("tgmn", "texts", out="model", settings=settings).model
    assert len(model.question_keys.unique(dim=0)) == 40 > dataset.course.n_sets
    Path(encoder_directory).rename("moved")
    loaded_model = learnbench.load_model("model").model
    assert np.array_equal(loaded_model.predict(dataset.log), model.predict(dataset.log))
    textless_model = build_model(TGMN, dataset, text_keys=False, pretrain_steps=1)
    assert len(textless_model.question_keys) == dataset.course.n_sets


def test_embeddings_study_reports_curves_and_clusters(encoder_directory, disable_mlflow):
    save_small_dataset("texts", with_text=True)
    settings = SMALL_SETTINGS | {"text_encoder": encoder_directory}
    report = learnbench.study("embeddings", datasets="texts", folds=0, settings=settings)
    rows = report.tables["embeddings"].rows
    assert len({row["train_auc"] for row in rows}) == 4
    assert all(-1 < row["silhouette"] <= 1 and row["valid_converged"] in (1, 2) for row in rows)
    assert {"curves.png", "clusters.png"} < list_file_names("results/studies/embeddings")


def test_embeddings_study_reports_missing_text(disable_mlflow):
    save_small_dataset("small")
    report = learnbench.study("embeddings", datasets="small", folds=0, settings=SMALL_SETTINGS)
    assert "needs question and KC text" in report.render()


def test_clustering_rejects_a_replaced_dataset():
    save_small_dataset("course")
    config, data_path = TGMN.create_config("cpu", SMALL_SETTINGS), DATASET_STORE.get_path("course")
    with pytest.raises(learnbench.LearnbenchError, match="course was replaced"):
        Clustering().evaluate_job(make_record().job, TGMN, config, data_path, Context())


def test_elbow_index_and_convergence_epoch():
    assert find_elbow_index(np.array([100.0, 60, 22, 20, 19, 18])) == 2
    assert find_convergence_epoch(np.array([0.6, 0.7, 0.7995, 0.8, 0.79])) == 3


def test_flops_of_a_fused_lstm_match_the_formula():
    width, step_count = 8, 12
    dataset = make_random_dataset([step_count] * 3, kcs_per_question=1)
    model = build_model(DKT, dataset).float().requires_grad_(False)
    inputs = torch.randn(3, step_count, width)
    # Two matrix products with biases, their sum, five activations and four cell operations.
    cell_flops = 2 * (2 * width * 4 * width + 4 * width) + 4 * width + 5 * width + 4 * width
    assert profiling.count_flops(lambda: model.lstm(inputs)) == 3 * step_count * cell_flops
    attempt_flops = profiling.count_flops(lambda: model.predict(dataset.log)) / len(dataset.log)
    assert cell_flops + 2 * width <= attempt_flops <= 1.02 * (cell_flops + 2 * width)


def test_flops_of_custom_kernels_match_the_formulas():
    row_count, slot_count, width = 3, 5, 7
    memory = torch.randn(row_count, slot_count, width)
    weights, vector = torch.rand(row_count, slot_count), torch.rand(row_count, width)
    flops = profiling.count_flops(lambda: write_then_read(memory, weights, vector, vector, weights))
    assert flops == row_count * slot_count * width * (2 + 2 + 2)  # erase and add, weight, read
    gates = torch.randn(row_count, 3 * width)
    flops = profiling.count_flops(lambda: cpu_ops.gru(gates, gates, vector))
    assert flops == row_count * width * (3 + 3 + 2 + 1 + 3)  # sums, sigmoids, reset, tanh, lerp
    inputs, weight = torch.randn(512, 128), torch.randn(128, 128)  # large enough for oneDNN
    assert profiling.count_flops(lambda: cpu_ops.linear(inputs, weight)) == 2 * 512 * 128 * 128


def test_peak_memory_counts_only_live_tensors():
    def allocate_tensors():
        live_tensor = torch.zeros(1000)
        for _ in range(5):
            live_tensor.view(10, 100).add_(torch.ones(1))
            torch.zeros(500)

    assert profiling.measure_peak_tensor_bytes(allocate_tensors) == 4 * 1500


def test_exponents_distinguish_attention_from_recurrence(monkeypatch):
    monkeypatch.setattr(scaling, "_TIMING_BUDGET_SECONDS", 0)

    def fit_flops_exponent(model_name):
        model_class, lengths = select_models("kt", [model_name])[0].load(), [128, 256, 512]
        config = model_class.create_config("cpu", {"width": 8})
        sizes = {"students": 1, "kcs": 5, "questions": 9}
        flops = [
            scaling.measure_costs(model_class, config, Context(), sizes | {"length": length})[
                "flops"
            ]
            for length in lengths
        ]
        return scaling.fit_exponent(lengths, flops)

    assert fit_flops_exponent("dkt") == pytest.approx(1, abs=0.02)
    assert 1.6 < fit_flops_exponent("sakt") <= 2


def test_complexity_study_reports_exponents_and_costs(disable_mlflow):
    report = learnbench.study("complexity", models=["dkt", "irt", "pfa"], datasets="questions")
    rows = {row["model"]: row for row in report.tables["exponents"].rows}
    assert [rows[model]["parameters_questions"] for model in ("dkt", "irt")] == [0, 1]
    assert len(report.tables["costs"].rows) == 12
    assert Path("results/studies/complexity/questions.png").exists()


@pytest.mark.parametrize("name", ["ablation", "embeddings", "complexity"])
def test_study_renders_from_the_published_records(name):
    report = learnbench.study(name, published=True)
    assert report.records
    assert all(map(report.render, ("text", "markdown", "csv", "json")))
    assert not Path("results/kt").exists()


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"name": "ablaton"}, "Did you mean 'ablation'"),
        ({"name": "ablation", "models": "dkt"}, "Remove --model"),
        ({"name": "ablation", "published": True, "datasets": "eedi"}, "No published record"),
    ],
)
def test_invalid_arguments_name_the_cause(arguments, expected_message):
    with pytest.raises(learnbench.LearnbenchError, match=expected_message):
        learnbench.study(**arguments)
