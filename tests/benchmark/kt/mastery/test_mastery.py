"""`learnbench.train`, `learnbench.load_model` and `learnbench.predict`."""

import csv
import json
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import learnbench
from learnbench import LearnbenchError
from learnbench.benchmark.kt.datasets.simulator import simulate
from learnbench.benchmark.kt.mastery import checkpoint, prediction
from learnbench.benchmark.kt.protocol import get_kc_set_names

COLUMNS = ["student", "question", "kcs", "correct"]
DATASET = simulate()


@cache
def train_model(model_name):
    settings = {"max_epochs": 4} if model_name in ("apex", "dkt") else None
    return learnbench.train(model_name, "simulated", settings=settings)


def make_log(rows):
    return pd.DataFrame(rows, columns=COLUMNS)


def make_simulated_log(student_count=3):
    """Return the attempts of the first students of `DATASET` as a DataFrame."""
    log = DATASET.log.select(np.arange(student_count))
    kc_set_names = np.array(get_kc_set_names(DATASET.course, DATASET.kcs))
    return pd.DataFrame(
        {
            "student": np.array(DATASET.students)[log.student],
            "question": np.array(DATASET.questions)[log.question],
            "kcs": kc_set_names[DATASET.course.question_set[log.question]],
            "correct": log.correct,
        }
    )


def get_mastery(tracing, student, kc):
    return tracing.mastery.set_index(["student", "kc"]).mastery[student, kc]


def test_cli_traces_one_student_and_escapes_special_characters(invoke_cli, run_cli):
    name = "=SUM(A1) $x^ <b>José"
    log = make_log([(name, "1", "kc-01", 1), (name, "@new", "+fractions", 0)])
    log.to_csv("log.csv", sep=";", index=False)
    result = invoke_cli("train", "--model", "bkt", "--dataset", "simulated", "--out", "model")
    assert result.returncode == 0
    # A subprocess, because extension modules report leaked objects at interpreter exit.
    result = run_cli("predict", "model", "log.csv", "--out", "out")
    assert "leaked" not in result.stderr
    for text in ("students: 1 ", "questions: 1, in 1 ", "KCs: 1\n"):
        assert text in result.stdout
    with Path("out/attempts.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [rows[1][key] for key in COLUMNS] == [f"'{name}", "'@new", "'+fractions", "0"]
    assert len(pd.read_csv("out/mastery.csv")) == 21
    figure_paths = list(Path("out").glob("*.svg"))
    assert len(figure_paths) == 2
    for path in figure_paths:
        assert name in "".join(ElementTree.parse(path).getroot().itertext())
    assert "BEFORE" in Path("out/report.txt").read_text()
    invoke_cli("predict", "model", "log.csv", "--out=out", "--format=parquet", "--figures=none")
    assert set(pd.read_parquet("out/mastery.parquet").student) == {name}


@pytest.mark.parametrize("model_name", ["dkt", "best-lr"])
def test_probabilities_match_model_and_mastery_is_mean_probe_probability(model_name):
    model, log = train_model(model_name), make_simulated_log()
    tracing = learnbench.predict(model, log)
    expected = log.assign(probability=model.model.predict(DATASET.log.select(np.arange(3))))
    for student, rows in tracing.attempts.groupby("student"):
        expected_rows = expected[expected.student == student]
        assert list(rows.question) == list(expected_rows.question)
        np.testing.assert_allclose(rows.probability, expected_rows.probability, atol=1e-6)
    student = tracing.students[0]
    history = log[log.student == student][["student", "question", "correct"]]
    probabilities = []
    for probe in model.vocabulary.probes[7]:
        next_attempt = history[-1:].assign(question=model.vocabulary.questions[probe])
        attempts = learnbench.predict(model, pd.concat([history, next_attempt])).attempts
        probabilities.append(attempts.probability.iloc[-1])
    assert get_mastery(tracing, student, "kc-07") == pytest.approx(np.mean(probabilities), abs=1e-6)
    last_row = tracing.mastery_over_time(student).iloc[-1]
    final_mastery = [get_mastery(tracing, student, kc) for kc in last_row.index]
    assert list(last_row) == pytest.approx(final_mastery, abs=1e-6)


def test_probes_belong_to_their_kc_and_are_sorted_from_hard_to_easy():
    vocabulary = train_model("best-lr").vocabulary
    for kc, probes in enumerate(vocabulary.probes):
        assert all(kc in vocabulary.course.question_kcs[question] for question in probes)
    hard, medium, easy = DATASET.course.generator.difficulty[vocabulary.probes].mean(axis=0)
    assert hard > medium + 0.3 > easy + 0.6


@pytest.mark.parametrize("model_name", ["apex", "bkt", "best-lr"])
def test_new_kcs_and_students_are_traced_independently(model_name):
    rows = [
        ("a", f"{kc}{index}", kc, correct)
        for index in range(6)
        for kc, correct in (("good", 1), ("bad", 0))
    ]
    other_rows = [("b", "1", "kc-01", 1), ("b", "x", "aaa|kc-03", 0), ("b", "bad1", "bad", 1)]
    single = learnbench.predict(train_model(model_name), make_log(rows))
    combined = learnbench.predict(train_model(model_name), make_log(rows + other_rows))
    assert (single.new, combined.new) == ({"questions": 12, "KCs": 2}, {"questions": 13, "KCs": 3})
    assert get_mastery(single, "a", "good") > get_mastery(single, "a", "bad") + 0.15
    assert "all questions and KCs are new" in str(single)
    assert "all questions and KCs are new" not in str(combined)
    np.testing.assert_allclose(
        single.attempts.probability, combined.attempts.probability[:12], atol=1e-6
    )
    for kc in single.kcs:
        expected = get_mastery(single, "a", kc)
        assert get_mastery(combined, "a", kc) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("model_name", ["apex", "bkt"])
def test_new_question_updates_mastery_of_known_kc(model_name):
    rows = [(str(answer), f"n{index}", "kc-04", answer) for answer in (0, 1) for index in range(5)]
    tracing = learnbench.predict(train_model(model_name), make_log(rows))
    assert get_mastery(tracing, "1", "kc-04") > get_mastery(tracing, "0", "kc-04") + 0.1
    assert tracing.attempts.new_question.all()
    counts = tracing.mastery.query("kc == 'kc-04'")[["attempts", "correct"]]
    assert counts.to_numpy().tolist() == [[5, 0], [5, 5]]


def test_apex_is_calibrated_on_gradebook_with_new_questions():
    """Every student answers every question, so training never sees an unknown question."""
    rng = np.random.default_rng(0)
    logits = rng.normal(0.3, 1, (25, 1)) + rng.normal(0, 1, 20)
    answers = rng.logistic(size=(25, 20)) < logits
    gradebook = pd.DataFrame(answers).add_prefix("Q").rename_axis("student")
    learnbench.import_log(gradebook, "quiz")
    for seed in range(3):
        model = learnbench.train("apex", "quiz", seed=seed)
        for quiz in (gradebook, gradebook.add_prefix("new")):
            attempts = learnbench.predict(model, quiz).attempts
            assert attempts.probability.mean() == pytest.approx(attempts.correct.mean(), abs=0.08)
        assert learnbench.predict(model, quiz[:1] & False).mastery.mastery.mean() < 0.4


def test_apex_mastery_does_not_depend_on_recall_of_probe_questions():
    """In the training log, every retry is correct."""
    rng = np.random.default_rng(0)
    first_attempts = [
        (student, question, rng.random() < 0.4)
        for student in range(80)
        for question in rng.permutation(30)[:12]
    ]
    training_rows = [
        (student, question, "k", answer)
        for student, question, first_answer in first_attempts
        for answer in [first_answer, True][: 1 + question % 2 + student % 2]
    ]
    learnbench.import_log(make_log(training_rows), "retries")
    model = learnbench.train("apex", "retries")
    probes = [model.vocabulary.questions[index] for index in model.vocabulary.probes[0]]
    other_questions = [name for name in model.vocabulary.questions if name not in probes][:3]
    rows = [
        (student, question, "k", answer)
        for student, questions in (("seen", probes), ("unseen", other_questions))
        for question in questions
        for answer in (0, 1)
    ]
    tracing = learnbench.predict(model, make_log(rows))
    assert tracing.attempts.probability[1::2].min() > 0.8
    expected = get_mastery(tracing, "unseen", "k")
    assert get_mastery(tracing, "seen", "k") == pytest.approx(expected, abs=0.1)


def test_mastery_is_unchanged_by_missing_kc_column_and_name_formatting():
    model, log = train_model("apex"), make_simulated_log()
    expected = learnbench.predict(model, log).mastery
    for variant in (
        log.drop(columns="kcs"),
        log.assign(kcs=log.kcs.str.upper(), question=log.question + ".0"),
    ):
        pd.testing.assert_frame_equal(learnbench.predict(model, variant).mastery, expected)
    assert "keep their KCs from training" in str(learnbench.predict(model, log.assign(kcs="other")))
    assert len(learnbench.predict(model, log.drop(columns="question")).mastery) == len(expected)


@pytest.mark.parametrize("missing_column", ["question", "kcs"])
def test_model_trained_without_column_accepts_log_with_column(missing_column):
    full_log = make_simulated_log(20)
    training_log = full_log.drop(columns=missing_column)
    learnbench.import_log(training_log, "course")
    model = learnbench.train("best-lr", "course")
    tracing = learnbench.predict(model, full_log)
    assert tracing.new == {"questions": 0, "KCs": 0}
    pd.testing.assert_frame_equal(tracing.mastery, learnbench.predict(model, training_log).mastery)


def test_overwriting_a_model_requires_replace_and_keeps_other_files():
    train_model("best-lr").save("model")
    Path("model/notes.txt").write_text("user data")
    with pytest.raises(LearnbenchError, match="already contains a model"):
        learnbench.train("majority", out="model")
    learnbench.train("majority", out="model", replace=True)
    assert learnbench.load_model("model").origin.model == "majority"
    assert len(list(Path("model").iterdir())) == 3


def test_export_replaces_only_files_of_previous_export():
    model = train_model("best-lr")
    Path("mastery.csv").write_text("user data")
    tracing = learnbench.predict(model, make_simulated_log())
    with pytest.raises(LearnbenchError, match=r"mastery\.csv would be overwritten"):
        tracing.save(".", figures="none")
    assert tracing.save("out", figures="none") == tracing.save("out", figures="none")
    Path("out/mastery.parquet").write_text("user data")
    with pytest.raises(LearnbenchError, match=r"mastery\.parquet would be overwritten"):
        tracing.save("out", format="parquet")
    Path("out/mastery.parquet").rename("out/notes.txt")
    tracing.save("out", format="parquet", figures="none")
    assert {path.name for path in Path("out").glob("*.[ct]*")} == {"notes.txt", "report.txt"}
    tracing.save("out", figures="none")
    with pytest.raises(LearnbenchError, match=r"attempts\.csv would be overwritten"):
        learnbench.predict(model, "out/attempts.csv").save("out", figures="none")


def test_checkpoint_contains_no_student_names():
    log = make_simulated_log(20)
    learnbench.import_log(log.assign(student="Pupil " + log.student), "course")
    learnbench.train("irt", "course", out="model")
    assert "Pupil" not in Path("model/model.json").read_text()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"format": 99}, "Upgrade learnbench"),
        ({"arrays": "../other.npz"}, "is damaged"),
        ({"origin": 1}, "is damaged"),
        ({"config": {"color": 1}}, "no longer predicts"),
        ({"rest": {}}, "no longer predicts"),
    ],
)
def test_edited_header_is_rejected(overrides, message):
    train_model("best-lr").save("model")
    path = Path("model/model.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | overrides))
    with pytest.raises(LearnbenchError, match=message):
        learnbench.load_model("model")


def test_loading_executes_no_code_from_checkpoint():
    class CreatesFileWhenUnpickled:
        def __reduce__(self):
            return open, ("executed", "w")

    train_model("best-lr").save("model")
    np.savez("pickled.npz", expected=np.array([CreatesFileWhenUnpickled()]))
    file_name = checkpoint._compute_arrays_file_name(Path("pickled.npz").read_bytes())
    Path("pickled.npz").rename(f"model/{file_name}")
    header_path = Path("model/model.json")
    header = json.loads(header_path.read_text())
    header_path.write_text(json.dumps(header | {"arrays": file_name}))
    with pytest.raises(LearnbenchError, match="is damaged"):
        learnbench.load_model("model")
    Path("model/script.py").write_text("open('executed', 'w')")
    train_model("best-lr").save("model", replace=True)
    header["origin"]["model"] = "model/script.py"
    header_path.write_text(json.dumps(header))
    with pytest.raises(LearnbenchError, match="not an installed model"):
        learnbench.load_model("model")
    assert not Path("executed").exists()


def test_model_trained_from_file_requires_the_unchanged_file(write_model_file):
    path = write_model_file(
        "constant", "return np.full(len(log), self.rate)", "self.rate = train.correct.mean()"
    )
    learnbench.train(path, out="model")
    with pytest.raises(LearnbenchError, match="--model-file"):
        learnbench.load_model("model")
    model = learnbench.load_model("model", model_file=path)
    mastery = learnbench.predict(model, make_simulated_log()).mastery.mastery
    assert mastery.to_numpy() == pytest.approx(DATASET.log.correct.mean(), abs=0.01)
    with pytest.raises(LearnbenchError, match="no longer predicts"):
        learnbench.load_model("model", model_file=write_model_file("edited"))
    with pytest.raises(LearnbenchError, match="'table' is not numeric"):
        learnbench.train(write_model_file("other", fit="self.table = {}"), out="other")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "apx"}, "Did you mean 'apex'"),
        ({"dataset": "simulate"}, "Did you mean 'simulated'"),
        ({"settings": {"widht": 8}}, "Did you mean 'width'"),
        ({"settings": {"width": 0}}, "at least 1"),
        ({"model": "tgmn-text"}, "cannot be trained on simulated: it needs question and KC text"),
    ],
)
def test_invalid_train_arguments_report_cause(arguments, message):
    with pytest.raises(LearnbenchError, match=message):
        learnbench.train(**arguments)


def test_invalid_predict_input_reports_cause_and_writes_no_file(monkeypatch):
    model = train_model("best-lr")
    with pytest.raises(LearnbenchError, match="no row has an answer"):
        learnbench.predict(model, make_log([("a", "1", "k", "")]))
    with pytest.raises(LearnbenchError, match="Did you mean 'anna'"):
        learnbench.predict(model, make_log([("anna", "1", "k", 1)])).save("out", students=["ana"])
    assert not Path("out").exists()
    monkeypatch.setattr(prediction, "MAX_MASTERY_ROWS", 59)
    with pytest.raises(LearnbenchError, match="the limit is 59"):
        learnbench.predict(model, make_simulated_log())
