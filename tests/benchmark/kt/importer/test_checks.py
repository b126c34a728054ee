"""Each fault is refused with its cause, and the option in the message gives the right result."""

import random
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from learnbench.benchmark.errors import LearnbenchError
from tests.benchmark.kt.importer.helpers import (
    compute_digest,
    get_attempts,
    get_question_kcs,
    import_source,
)

_rng = random.Random(0)
LOG = pd.DataFrame(
    {
        "student": f"s{student}",
        "question": f"q{question}",
        "kcs": f"k{question % 4}",
        "correct": _rng.randrange(2),
    }
    for student in range(20)
    for question in _rng.sample(range(12), 12)
)
STUDENT, QUESTION = (LOG[name].str[1:].astype(int) for name in ("student", "question"))
STEP = LOG.index % 12
TIMES = pd.Timestamp("2026-03-20 09:00") + pd.to_timedelta(LOG.index, unit="min")
SECONDS = [round(_rng.lognormvariate(4 - correct, 0.5)) for correct in LOG.correct]

# The table, the error, and the options that give the attempts of LOG.
FAULTS = {
    "duration": (LOG.assign(time=SECONDS), "'time' behaves like a duration", {"ignore": "time"}),
    "duration as a clock": (
        LOG.assign(date="2026-03-20", time=[f"00:{s // 60:02}:{s % 60:02}" for s in SECONDS]),
        "'time' behaves like a duration",
        {"ignore": "time"},
    ),
    "unused Unix time": (
        LOG.assign(when=1_772_442_000 + LOG.index)[::-1],
        "--time 'when'",
        {"time": "when"},
    ),
    "unused time of day": (
        LOG.assign(date="2026-03-20", clock=TIMES.strftime("%H:%M"))[::-1],
        "--time 'date' --time 'clock'",
        {"time": ["date", "clock"]},
    ),
    "unused step": (LOG.assign(n=STEP).sample(frac=1, random_state=0), "--time 'n'", {"time": "n"}),
    "position as question": (
        LOG.rename(columns={"question": "uid2"}).assign(problem_number=STEP % 4 + 1),
        "'uid2' could be the question",
        {"question": "uid2"},
    ),
    "response as correctness": (
        LOG.rename(columns={"correct": "x"}).assign(response=LOG.correct == QUESTION % 2),
        "--correct 'response' or --correct 'x'",
        {"correct": "x"},
    ),
    "answer key as correctness": (
        LOG.assign(x=LOG.correct, correct=QUESTION % 2),
        "--correct 'correct' or --correct 'x'",
        {"correct": "x"},
    ),
    "lectures": (
        pd.concat([LOG, LOG[:9].assign(question="video", correct=-1)]),
        "--no-answer=-1",
        {"no_answer": -1},
    ),
    "row per KC": (
        pd.concat([LOG.assign(entry="a"), LOG.assign(entry="b")]).sort_index().drop(columns="kcs"),
        "repeats the previous answer.*--kcs 'entry'",
        {"kcs": "entry"},
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_refusal_names_the_option_that_gives_the_right_attempts(fault):
    table, message, options = FAULTS[fault]
    with pytest.raises(LearnbenchError, match=message):
        import_source(table)
    dataset = import_source(table, **options)[1]
    assert len(dataset.log) == len(LOG)
    assert get_attempts(dataset, "s0") == list(
        zip(LOG.question[:12], LOG.correct[:12], strict=True)
    )


@pytest.mark.parametrize(
    ("table", "role"),
    [
        (LOG.assign(student=STUDENT % 10, x=STUDENT // 10), "student"),
        (LOG.assign(student=STUDENT % 19, x=STUDENT.map("family{}".format)), "student"),
        (LOG.assign(question=QUESTION % 3, x=QUESTION // 3), "question"),
        (LOG.assign(question=QUESTION % 3, x=QUESTION // 3).drop(columns="kcs"), "question"),
    ],
    ids=["class", "one namesake", "quiz", "quiz without KCs"],
)
def test_split_identifier_is_refused_until_both_columns_are_named(table, role):
    with pytest.raises(LearnbenchError, match=f"--{role} '{role}' --{role} 'x'"):
        import_source(table)
    counts = import_source(table, **{role: [role, "x"]})[0].counts
    assert (counts["students"], counts["questions"], counts["attempts"]) == (20, 12, 240)


def test_student_who_changes_class_is_one_student():
    classes = np.where((STUDENT % 2 == 0) ^ ((STUDENT == 3) & (STEP > 5)), "7A", "7B")
    assert compute_digest(LOG.assign(group=classes)) == compute_digest(LOG)


@pytest.mark.parametrize(
    ("table", "check"),
    [
        (LOG.sort_values("correct", kind="stable").assign(date="2026-03-20"), "sorted-answers"),
        (LOG.assign(time=SECONDS), "duration"),
        (LOG.assign(time=SECONDS).sort_values("time"), "duration"),
        (LOG.assign(question=QUESTION // 4, time=TIMES), "question-kcs"),
        (
            LOG.assign(kcs=LOG.kcs + " z")
            .pipe(lambda t: t.assign(kcs=t.kcs.str.split()).explode("kcs"))
            .drop(columns="question"),
            "repeated-answers",
        ),
    ],
)
def test_check_can_be_skipped(table, check):
    with pytest.raises(LearnbenchError, match=f"--skip-check {check}"):
        import_source(table)
    assert import_source(table, skip_check=check)[0].counts["attempts"] == len(table)


def test_rows_of_an_attempt_merge_across_milliseconds():
    later_rows = LOG.assign(kcs="z", time=TIMES + pd.Timedelta(milliseconds=3))
    report, _ = import_source(pd.concat([LOG.assign(time=TIMES), later_rows]))
    assert (report.counts["attempts"], report.merged) == (240, 240)


def test_rows_are_duplicates_only_if_all_cells_agree():
    table = LOG.assign(time=TIMES, entry=LOG.index)
    assert import_source(pd.concat([table, table[:2]]))[0].duplicates == 2
    assert import_source(pd.concat([table, table[:2].assign(entry=[900, 901])]))[0].duplicates == 0


@pytest.mark.parametrize(
    ("cell", "options", "expected_kcs"),
    [
        ("5;2", {}, {"5", "2"}),
        ("[5, 2]", {}, {"5", "2"}),
        ("5,2,1", {}, {"5", "2", "1"}),
        ("['area, volume', \"it's\"]", {}, {"area, volume", "it's"}),
        ("area; volume", {}, {"area; volume"}),
        ("area; volume", {"kc_separator": ";"}, {"area", "volume"}),
    ],
)
def test_kc_lists(cell, options, expected_kcs):
    assert set(import_source(LOG.assign(kcs=cell), **options)[1].kcs) == expected_kcs


def test_kc_cell_that_could_be_a_decimal_is_refused():
    with pytest.raises(LearnbenchError, match=r"could be one KC or two.*--kc-separator ','"):
        import_source(LOG.assign(kcs="5,2"))


def test_kc_table_as_a_list_or_a_matrix():
    pairs = LOG[["question", "kcs"]].drop_duplicates()
    pairs.set_axis(["Item", "Standard"], axis=1).to_csv("list.csv", index=False)
    pd.crosstab(pairs.question, pairs.kcs).to_csv("matrix.csv")
    for kc_table in ("list.csv", "matrix.csv", dict(pairs.to_numpy())):
        assert compute_digest(LOG.drop(columns="kcs"), kc_table=kc_table) == compute_digest(LOG)
    kcs = get_question_kcs(import_source(LOG, kc_table={"q0": "a|b"})[1])
    assert (kcs["q0"], kcs["q1"]) == ({"a", "b"}, {"k1"})
    with pytest.raises(LearnbenchError, match="no question is in the KC table"):
        import_source(LOG, kc_table={"0": "a"})


def test_column_of_unequal_maxima():
    table = LOG.assign(correct=LOG.correct * (1 + QUESTION % 3), of=1 + QUESTION % 3)
    with pytest.raises(LearnbenchError, match="--max-score 'of'"):
        import_source(table, pass_mark=2)
    with pytest.raises(LearnbenchError, match="does not state the maximum"):
        import_source(table, pass_mark="60%")
    assert compute_digest(table, max_score="of", pass_mark="60%") == compute_digest(LOG)


def test_gradebook_totals_and_ids_are_found_by_their_values():
    grades = LOG.pivot(index="student", columns="question", values="correct")
    totals = grades.assign(Punkte=grades.sum(axis=1), Prozent=(100 * grades.mean(axis=1)).round())
    totals = totals.astype(float)
    totals.loc["Mittelwert"] = totals.mean().round(2)
    assert compute_digest(totals, pass_mark=1) == compute_digest(grades)
    with pytest.raises(LearnbenchError, match="--ignore 'Alter'"):
        import_source(grades.assign(Alter=17), pass_mark=1)


def test_summary_names_a_kc_without_a_correct_answer():
    report, _ = import_source(LOG.assign(correct=LOG.correct * (LOG.kcs != "k2")))
    assert "no answer is correct for the KC 'k2';" in str(report)


def test_errors_name_the_line_or_cell():
    with pytest.raises(LearnbenchError, match=r"log\.csv:1: no column names the student"):
        import_source(LOG.rename(columns={"student": "who"}).assign(role="learner").to_csv())
    Path("old.csv").write_bytes(LOG.to_csv().encode() * 12 + "1,Zoë,q,k,1".encode("cp1252"))
    with pytest.raises(LearnbenchError, match=r"old\.csv:2893: .*--encoding"):
        import_source(Path("old.csv"))
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1048576"] = "student"
    workbook.save("log.xlsx")
    with pytest.raises(LearnbenchError, match="cell XFD1048576 is far outside the table"):
        import_source(Path("log.xlsx"))
