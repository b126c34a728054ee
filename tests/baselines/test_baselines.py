from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import learnbench
from learnbench.baselines import bkt
from learnbench.benchmark.errors import Skip
from learnbench.benchmark.kt import metrics
from learnbench.benchmark.kt.datasets.dataset import Dataset, build_dataset
from learnbench.benchmark.kt.datasets.simulator import simulate
from learnbench.benchmark.kt.folds import split_students
from learnbench.benchmark.kt.kit.graph_model import compute_transition_matrix
from learnbench.benchmark.kt.protocol import evaluate_model
from learnbench.benchmark.kt.requirements import prepare_course
from learnbench.benchmark.model import Context
from learnbench.benchmark.registry.discovery import list_installed_models
from learnbench.benchmark.task import load_task
from tests.baselines.references import REFERENCES
from tests.helpers import (
    assert_matches_reference,
    build_model,
    get_histories,
    make_full_batch,
    make_random_dataset,
    make_student_log,
)

MODELS = {name: model_file.load() for name, model_file in list_installed_models("kt").items()}
NEURAL_MODEL_NAMES = [
    name
    for name, model_class in MODELS.items()
    if issubclass(model_class, torch.nn.Module)
    and model_class.__module__.startswith("learnbench.baselines")
]
DATASET = make_random_dataset([1, 4, 55, 13, 7, 2, 9], question_count=10, kc_count=5)
SETTINGS = {
    "akt": {"blocks": 2},
    "gkt": {"window": 6},
    "pebg": {"pretrain_epochs": 5},
    "skt": {"window": 6},
    "skvmn": {"slots": 9},
}


def create_model(name, course, **settings):
    return MODELS[name](MODELS[name].create_config("cpu", settings), course, Context())


def fit_model(name, dataset, **settings):
    model = create_model(name, dataset.course, **settings)
    model.fit(dataset.log, dataset.log)
    return model


def test_at_least_15_neural_models_have_a_reference():
    assert len(REFERENCES.keys() & NEURAL_MODEL_NAMES) >= 15


@pytest.mark.parametrize("name", REFERENCES)
def test_logits_and_gradients_match_the_reference(name):
    model = build_model(MODELS[name], DATASET, **SETTINGS.get(name, {}))
    if name == "apex":
        model.averaged.requires_grad_()  # Apex predicts with this frozen network
    assert_matches_reference(model, DATASET, REFERENCES[name])


@pytest.mark.parametrize("name", NEURAL_MODEL_NAMES)
def test_every_trainable_parameter_gets_a_gradient(name):
    model = build_model(MODELS[name], DATASET).train()
    model.loss(make_full_batch(DATASET, model.features(DATASET.log))).backward()
    names_without_gradient = [
        parameter_name
        for parameter_name, parameter in model.named_parameters()
        if parameter.requires_grad and parameter.grad is None
    ]
    assert names_without_gradient == []


def test_attention_context_is_between_half_a_window_and_one_window():
    model = build_model(MODELS["sakt"], DATASET, window=10)
    log = make_student_log(np.arange(40) % 10, np.zeros(40, dtype=int))
    baseline = model.predict(log)
    for step in range(30):
        perturbed = model.predict(replace(log, correct=(log.step == step).astype(int)))
        affected_lags = np.flatnonzero(np.abs(perturbed - baseline) > 1e-12) - step
        assert list(affected_lags[:5]) == [1, 2, 3, 4, 5]
        assert affected_lags.max() <= 9


def test_unseen_questions_and_kcs_get_zero_rows_and_are_counted():
    rows = [
        (student, question, student % 2)
        for student in range(20)
        for question in ("seen 1", "seen 1", "seen 2")
    ]
    tags = {"seen 1": ["a"], "seen 2": ["a"], "unseen": ["a"], "unseen kc": ["a", "b"]}

    def build_from_rows(rows):
        student, question, correct = zip(*rows, strict=True)
        return build_dataset(student=student, question=question, correct=correct, tags=tags)

    test_student = int(build_from_rows(rows).students[0])
    dataset = build_from_rows([*rows, (test_student, "unseen", 1), (test_student, "unseen kc", 0)])
    model = create_model("qikt", dataset.course, max_epochs=1)
    outcome, _ = evaluate_model(MODELS["qikt"], model.config, dataset, 0, Context())
    assert outcome.counts["test_attempts_with_unseen_question"] == 2
    assert outcome.counts["test_attempts_with_unseen_kc"] == 1
    train = dataset.log.select(split_students(20, 0).train)
    model.fit(train, train)
    is_zero_row = (model.question.weight == 0).all(dim=1).tolist()
    expected = {"seen 1": False, "seen 2": False, "unseen": True, "unseen kc": True}
    assert dict(zip(dataset.questions, is_zero_row, strict=True)) == expected
    assert (model.concept.weight == 0).all(dim=1).tolist() == [False, True]


def test_an_unmet_requirement_raises_skip_with_the_reason():
    for name, dataset, reason in [
        ("bkt", replace(DATASET, lacks="kcs"), "KC tags"),
        ("pebg", replace(DATASET, lacks="questions"), "question ids"),
        ("ceiling", DATASET, "parameters of a simulator"),
        ("gkt", replace(DATASET, course=replace(DATASET.course, n_kcs=5000)), "up to 1,000 KCs"),
    ]:
        with pytest.raises(Skip, match=reason):
            prepare_course(MODELS[name], dataset)


def test_questions_become_kcs_only_if_both_model_and_dataset_opt_in():
    opted_in = replace(DATASET, questions_as_kcs=True)
    course, notes = prepare_course(MODELS["dkt"], opted_in)
    assert course.n_kcs == DATASET.course.n_questions
    assert "question ids" in notes[0]
    assert prepare_course(MODELS["dkt"], DATASET)[0].n_kcs == 5
    assert prepare_course(MODELS["gkt"], opted_in)[0].n_kcs == 5


def test_only_an_unranked_model_receives_the_simulator_parameters():
    dataset = simulate(student_count=20)
    names = [name for name in MODELS if prepare_course(MODELS[name], dataset)[0].generator]
    assert names == ["ceiling"]
    assert not MODELS["ceiling"].ranked


def test_transitions_exclude_student_boundaries_and_the_untagged_kc():
    tags = {"p": ["a"], "q": ["b", "c"], "r": []}
    dataset = build_dataset(
        student=[0, 0, 0, 0, 1, 1], question=list("pqrppp"), correct=[1] * 6, tags=tags
    )
    expected = [[0] * 4, [0, 0, 0.5, 0.5], [0] * 4, [0] * 4]
    assert compute_transition_matrix(dataset.course, dataset.log).tolist() == expected


def test_pebg_pretraining_relates_questions_that_share_a_kc():
    dataset = simulate(question_count=60)
    torch.manual_seed(0)
    model = create_model("pebg", dataset.course)
    model.build()
    model.prepare(dataset.log)
    embeddings = torch.nn.functional.normalize(model.embeddings - model.embeddings.mean(dim=0))
    first_kcs = torch.as_tensor(dataset.course.question_kcs[:, 0].copy())
    similarity, shares_kc = embeddings @ embeddings.T, first_kcs[:, None] == first_kcs
    off_diagonal = ~torch.eye(60, dtype=bool)
    assert similarity[shares_kc & off_diagonal].mean() > similarity[~shares_kc].mean() + 0.3


def test_bkt_matches_a_worked_example():
    dataset = build_dataset(student=[0], question=[0], correct=[1], tags={0: ["a"]})
    model, log = create_model("bkt", dataset.course), make_student_log([0, 0], [1, 0])
    model.parameters = bkt.Parameters(
        prior=np.array([0.3]), learn=np.array([0.2]), guess=np.array([0.2]), slip=np.array([0.1])
    )
    assert model.compute_mastery(log) == pytest.approx([0.3, 0.7268], abs=5e-5)
    assert model.predict(log) == pytest.approx([0.41, 0.7268 * 0.9 + 0.2732 * 0.2], abs=5e-5)


def test_bkt_recovers_the_generating_parameters():
    rng, answers = np.random.default_rng(0), []
    is_mastered = rng.random(4000) < 0.3
    for _ in range(10):
        answers.append(rng.random(4000) < np.where(is_mastered, 0.9, 0.2))
        is_mastered |= rng.random(4000) < 0.15
    dataset = build_dataset(
        student=np.tile(np.arange(4000), 10),
        question=[0] * 40_000,
        correct=np.ravel(answers),
        tags={0: ["a"]},
    )
    parameters = np.ravel(fit_model("bkt", dataset).parameters)
    assert parameters == pytest.approx([0.3, 0.15, 0.2, 0.1], abs=0.025)


def test_bkt_mastery_of_a_never_solved_kc_does_not_rise_after_incorrect_answers():
    dataset = make_random_dataset([12] * 50, question_count=4, kc_count=9, kcs_per_question=1)
    log, question_kcs = dataset.log, dataset.course.question_kcs
    has_other_kc = question_kcs[log.question, 0] != question_kcs[0, 0]
    dataset = replace(dataset, log=replace(log, correct=log.correct * has_other_kc))
    mastery = fit_model("bkt", dataset).compute_mastery(make_student_log([0] * 6, [0] * 6))
    assert (np.diff(mastery) <= 0).all()
    assert mastery[0] < 0.01


@pytest.mark.parametrize("name", ["pfa", "best-lr"])
def test_logistic_models_match_scikit_learn_on_reference_features(name):
    dataset, rows = simulate(student_count=30, question_count=40), []
    for history in get_histories(dataset):
        for step, (question, kcs, _) in enumerate(history):
            past = history[:step]
            kc_features = np.zeros((3, dataset.course.n_kcs))
            for kc in kcs:
                answers = [answer for _, past_kcs, answer in past if kc in past_kcs]
                kc_features[:, kc] = 1, np.log1p(sum(answers)), np.log1p(len(answers))
            row = [*kc_features.ravel()]
            if name == "best-lr":
                row += [*np.eye(40)[question]]
                question_answers = [answer for other, _, answer in past if other == question]
                for answers in (question_answers, [answer for *_, answer in past]):
                    row += [np.log1p(len(answers)), np.log1p(sum(answers))]
            rows.append(row)
    reference = LogisticRegression(tol=1e-9, max_iter=5000).fit(rows, dataset.log.correct)
    expected = reference.predict_proba(rows)[:, 1]
    np.testing.assert_allclose(fit_model(name, dataset).predict(dataset.log), expected, atol=2e-3)


def test_irt_recovers_easiness_and_raises_predictions_after_correct_answers():
    rng = np.random.default_rng(0)
    easiness, (student, question) = rng.normal(size=10), np.indices((1500, 10)).reshape(2, -1)
    correct = rng.random(15_000) < expit(rng.normal(size=1500)[student] + easiness[question])
    dataset = build_dataset(student=student, question=question, correct=correct, tags={})
    model = fit_model("irt", dataset)
    assert model.easiness == pytest.approx(easiness, abs=0.2)
    assert (np.diff(model.predict(make_student_log([0] * 5, [1] * 5))) > 0).all()


def test_ceiling_is_calibrated_and_outperforms_a_fitted_model():
    dataset = simulate(student_count=1500)
    log = dataset.log
    scores = {
        name: metrics.compute_metrics(log.correct, fit_model(name, dataset).predict(log), log.step)
        for name in ("ceiling", "best-lr")
    }
    assert scores["ceiling"]["calibration_error"] < 0.005
    assert scores["ceiling"]["log_loss"] < scores["best-lr"]["log_loss"]


def test_ceiling_auc_on_synthetic5(data_mirror):
    assert learnbench.fetch_dataset("synthetic5").state == "ready"
    dataset = Dataset.load(load_task("kt").prepare_dataset("synthetic5").path)
    predicted = fit_model("ceiling", dataset).predict(dataset.log)
    assert metrics.compute_auc(dataset.log.correct, predicted) == pytest.approx(0.830, abs=0.001)
