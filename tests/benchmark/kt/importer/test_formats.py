import csv
import io
from pathlib import Path

import openpyxl
import pytest

from learnbench.benchmark.errors import LearnbenchError
from tests.benchmark.kt.importer.helpers import (
    compute_digest,
    format_rows,
    get_attempts,
    get_question_kcs,
    import_source,
)

STUDENTS = range(12)


def format_datashop(header, *steps):
    rows = [[f"s{student}", *step] for student in STUDENTS for step in steps]
    return "".join("\t".join(map(str, row)) + "\n" for row in [["Anon Student Id", *header], *rows])


TRANSACTIONS = format_datashop(
    [
        *["Time", "Level (Unit)", "Problem Name", "Step Name", "Attempt At Step", "Outcome"],
        *["KC (Fine)", "KC (Fine)"],
    ],
    ["2026-03-20 09:00:00", "Tides, 1", "P", "a", 1, "HINT", "x", "y"],
    ["2026-03-20 09:00:00", "Tides, 1", "P", "a", 2, "INCORRECT", "x", "y"],
    ["2026-03-20 09:01:00", "Tides, 1", "P", "a", 3, "CORRECT", "x", "y"],
    ["2026-03-20 09:02:00", "Orbits", "P", "b", 1, "STUDY", "z", ""],
    ["2026-03-20 09:03:00", "Orbits", "P", "a", 1, "CORRECT", "z", ""],
)
STEPS = format_datashop(
    ["Sample", "Problem Name", "Step Name", "First Transaction Time", "First Attempt", "KC (A)"],
    ["All", "P", "a", "2026-03-20 09:00:00", "incorrect", "x, 1~~y"],
    ["Subset", "P", "a", "2026-03-20 09:00:00", "incorrect", "x, 1~~y"],
    ["All", "P", "b", "2026-03-20 09:01:00", "correct", "y"],
)
ASSISTMENTS = format_rows(
    [
        ["order_id", "user_id", "problem_id", "correct", "skill_id", "opportunity"],
        *(
            [40_000 + 10 * student + order, student, problem, correct, skill, opportunity]
            for opportunity, (order, problem, correct, skill) in enumerate(
                [(2, 7, 1, "1_2"), (1, 8, 0, 3), (1, 8, 0, 3), (1, 8, 0, 4)]
            )
            for student in STUDENTS
        ),
    ]
)
CANVAS = format_rows(
    [
        ["Student", "ID", "Section", "Quiz (51)", "Essay (52)", "Poll (53)", "Final Score (2026)"],
        ["", "", "", "Manual Posting", "", "", ""],
        ["    Points Possible", "", "", "0.50", "1,000.00", "0.00", "(read only)"],
        *([f"Lee, {max(s, 1)}", 100 + s, "A", "0.50", "0.00", "0.00", "50.00"] for s in range(11)),
        ["Kim, B", 200, "A", "EX", "1,000.00", "", "100.00"],
        ["Student, Test", 999, "A", "0.50", "0.00", "", "50.00"],
    ]
)
CANVAS_QUIZ = format_rows(
    [
        ["name", "id", "submitted", "attempt", "51: Rock?", "1.0", "52: Age?", "2.0", "score"],
        ["P0", 800, "2026-03-21 09:00:00 UTC", 2, "slate", "1.0", "", "", "1.0"],
        *(
            [f"P{s}", 800 + s, "2026-03-20 09:00:00 UTC", 1, "1", "0", "0", "2.0", 2]
            for s in STUDENTS
        ),
    ]
)
MOODLE = format_rows(
    [
        [
            "Nachname",
            "Vorname",
            "E-Mail-Adresse",
            "Status",
            "Bewertung/3,00",
            "F 1 /0,50",
            "F 2 /2,50",
        ],
        *(["Lee", "A", f"{s}@u.de", "Beendet", "0,50", "0,50", "0,00"] for s in range(11)),
        ["Kim", "B", "kim@u.de", "Beendet", "-", "Bewertung notwendig", "2,50"],
        ["Gesamtdurchschnitt", "", "", "", "0,50", "0,50", "0,21"],
    ]
)
MOODLE_GRADEBOOK = format_rows(
    [
        ["Email address", "Quiz: A (Real)", "Quiz: A (Percentage)", "Week 1 total (Real)"],
        *([f"{s}@u.edu", 4 * (s % 2), f"{100 * (s % 2)}.00 %", 4 * (s % 2)] for s in STUDENTS),
    ]
)
GOOGLE_FORMS = format_rows(
    [
        ["Timestamp", "Username", "Total score", "Age", "Age [Score]", "A", "A [Score]"],
        ["2026/03/09 2:00:00 PM GMT+1", "0@u.edu", "2.00 / 2", 19, "-- / 0", "b", "2.00 / 2"],
        *(
            ["2026/03/09 1:00:00 PM GMT+1", f"{s}@u.edu", "0.00 / 2", 19, "-- / 0", "a", "0.00 / 2"]
            for s in STUDENTS
        ),
    ]
)
PYKT = format_rows(
    [
        ["fold", "uid", "questions", "concepts", "responses", "selectmasks", "is_repeat"],
        *(
            [0, student, *lists]
            for student in STUDENTS
            for lists in [
                ["7,7,8", "1,2,3", "0,0,1", "1,1,1", "0,1,0"],
                ["8,8,-1", "3,3,-1", "1,0,-1", "-1,1,-1", "0,0,-1"],  # a window, then padding
            ]
        ),
    ]
)

# The text, the format, a student, and that student's attempts.
EXPORTS = {
    "transactions": (
        TRANSACTIONS,
        "datashop",
        "s0",
        [("Tides, 1 / P / a", 0), ("Orbits / P / a", 1)],
    ),
    "steps": (STEPS, "datashop", "s0", [("P / a", 0), ("P / b", 1)]),
    "assistments": (ASSISTMENTS, "assistments", "0", [("8", 0), ("7", 1)]),
    "canvas": (CANVAS, "canvas", "Lee, 1 (100)", [("Quiz (51)", 1), ("Essay (52)", 0)]),
    "canvas quiz": (
        CANVAS_QUIZ,
        "canvas-quiz",
        "P0",
        [("51: Rock?", 0), ("52: Age?", 1), ("51: Rock?", 1)],
    ),
    "moodle": (MOODLE, "moodle", "kim@u.de", [("F 2 /2,50", 1)]),
    "moodle gradebook": (MOODLE_GRADEBOOK, "moodle", "1@u.edu", [("Quiz: A (Percentage)", 1)]),
    "google forms": (GOOGLE_FORMS, "google-forms", "0@u.edu", [("A [Score]", 0), ("A [Score]", 1)]),
    "pykt": (PYKT, "pykt", "0", [("7", 0), ("8", 1), ("8", 0)]),
    "three lines": (
        "1\n4\n1\n" + "3\n4,1,4\n0,1,1\n" * 11,
        "three-line",
        "2",
        [("4", 0), ("1", 1), ("4", 1)],
    ),
    "four lines": (
        "".join(f"{s},u{s}\n7,7,8\n1,2,3\n0,0,1\n" for s in STUDENTS),
        "three-line",
        "u0",
        [("7", 0), ("8", 1)],
    ),
    "six lines": (
        "".join(f"u{s},2\n7,8\n1_2,3\n0,1\nNA\nNA\n" for s in STUDENTS),
        "three-line",
        "u0",
        [("7", 0), ("8", 1)],
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_export_is_read_by_its_format(name):
    text, log_format, student, expected_attempts = EXPORTS[name]
    report, dataset = import_source(text)
    assert (report.log_format, report.counts["students"]) == (log_format, 12)
    assert get_attempts(dataset, student) == expected_attempts


def convert_cell(text):
    try:
        return float(text.replace("_", "x"))
    except ValueError:
        return text or None


@pytest.mark.parametrize("name", EXPORTS)
def test_export_reads_the_same_when_saved_by_a_spreadsheet(name):
    text = EXPORTS[name][0]
    rows = list(csv.reader(io.StringIO(text), delimiter="\t" if "\t" in text else ","))
    width, workbook = max(map(len, rows)), openpyxl.Workbook()
    for row in rows:
        workbook.active.append(list(map(convert_cell, row)))
    workbook.save("log.xlsx")
    padded_rows = [[*row, *[""] * (width - len(row))] for row in rows]
    sources = [Path("log.xlsx"), "\ufeff" + format_rows(padded_rows, delimiter=";")]
    if "\t" in text:  # a spreadsheet quotes a cell that has a comma
        sources.append(format_rows(rows, delimiter="\t").replace("Tides, 1", '"Tides, 1"'))
    assert set(map(compute_digest, sources)) == {compute_digest(text)}


def test_datashop_keeps_all_tries_on_request_and_reads_every_kc_column():
    report, dataset = import_source(TRANSACTIONS, all_tries=True, kcs="KC (Fine)")
    assert [correct for _, correct in get_attempts(dataset, "s0")] == [0, 0, 1, 1]
    assert (report.duplicates, report.unanswered, dataset.kcs) == (0, 12, ["x", "y", "z"])


def test_datashop_finds_first_tries_without_a_counter():
    without_counter = TRANSACTIONS.replace("Attempt At Step", "Other")
    assert compute_digest(without_counter) == compute_digest(TRANSACTIONS)


def test_sequence_and_assistments_kcs_are_merged():
    assert get_question_kcs(import_source(PYKT)[1]) == {"7": {"1", "2"}, "8": {"3"}}
    assert get_question_kcs(import_source(ASSISTMENTS)[1]) == {"7": {"1", "2"}, "8": {"3", "4"}}


def test_start_times_are_marked_by_the_format_or_an_option():
    header = ["problem_log_id", "user_id", "problem_id", "start_time", "correct"]
    text = format_rows([header, *([s, s, 1, "2012-09-28 15:11:27", s % 2] for s in STUDENTS)])
    assert import_source(text)[1].time_marks == "start"
    assert import_source(text, time_marks="answer")[1].time_marks is None
    assert import_source(STEPS)[1].time_marks is None
    assert import_source(STEPS, time_marks="start")[1].time_marks == "start"


def test_pass_mark_is_a_share_of_each_maximum():
    partial_credit = CANVAS.replace("0.50,0.00,0.00", "0.30,599.00,0.00")
    assert compute_digest(partial_credit, pass_mark="60%") == compute_digest(CANVAS)
    with pytest.raises(LearnbenchError, match=r"not 0 or 0.5.*--pass-mark"):
        import_source(partial_credit)
    with pytest.raises(LearnbenchError, match=r"from 0.5 to 1000.*--pass-mark 60%"):
        import_source(partial_credit, pass_mark=0.3)
    equal_maxima = partial_credit.replace("Possible,,,0.50", "Possible,,,1000")
    dataset = import_source(equal_maxima, pass_mark=599)[1]
    assert get_attempts(dataset, "Lee, 2") == [("Quiz (51)", 0), ("Essay (52)", 1)]


def test_log_format_overrides_the_signature():
    assert import_source(STEPS, log_format="table", ignore="Sample")[0].log_format == "table"
    with pytest.raises(LearnbenchError, match="the moodle format has columns such as"):
        import_source(CANVAS, log_format="moodle")
    with pytest.raises(LearnbenchError, match="Did you mean 'canvas'"):
        import_source(CANVAS, log_format="canvass")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PYKT.replace('"7,7,8"', '"7,7"', 1), "log.csv:2: this student has 3 responses and 2 q"),
        ("2\n4,1\n0,1\n" * 11 + "2\n4,1\n0\n", "log.csv:34: a student needs"),
        ("Email,Grade/1.00,Response 1\na@u.edu,1.00,b\n", "Responses report"),
        ("Timestamp,Email,Score,A,B\n1/1/2026,a@u.edu,1 / 2,True,No\n", "linked spreadsheet"),
    ],
)
def test_invalid_export_is_rejected(text, message):
    with pytest.raises(LearnbenchError, match=message):
        import_source(text)
