import csv
import random
from datetime import datetime, timedelta
from pathlib import Path

import pandas as pd
import pytest

import learnbench
from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.kt.datasets.dataset import read_header
from learnbench.benchmark.kt.datasets.sources import DATASET_STORE
from learnbench.benchmark.kt.importer import limits
from tests.benchmark.kt.importer.helpers import (
    compute_digest,
    format_rows,
    get_attempts,
    import_source,
)

TRICKY_NAMES = ["007", "7", "NA", "C++", "area (r^2)", "x,y"]
HEADER = ["student", "question", "kcs", "correct", "time"]
START = datetime(2026, 3, 9, 8, 30)
_rng = random.Random(0)
ROWS = [
    [
        student,
        TRICKY_NAMES[index],
        f"{TRICKY_NAMES[index]}|{TRICKY_NAMES[index - 1]}" if index % 2 else TRICKY_NAMES[index],
        _rng.randrange(2),
        time,
    ]
    for student in [*TRICKY_NAMES, *"abcdef"]
    for step in range(9)
    for index, time in [(_rng.randrange(6), START + timedelta(hours=17 * step, seconds=step))]
]


def format_csv(rows, header=HEADER, **dialect):
    return format_rows([header, *rows], **dialect)


def map_column(column, transform, rows=ROWS):
    column_index = HEADER.index(column)
    return [
        [*row[:column_index], transform(row[column_index]), *row[column_index + 1 :]]
        for row in rows
    ]


def expand_kcs(rows):
    return [[*row[:2], kc, *row[3:]] for row in rows for kc in row[2].split("|")]


def test_canonical_file():
    report, dataset = import_source(format_csv(ROWS))
    assert report.counts == {"students": 12, "questions": 6, "KCs": 6, "attempts": 108}
    assert dataset.questions == dataset.kcs == sorted(TRICKY_NAMES)
    assert get_attempts(dataset, "007") == [(row[1], row[3]) for row in ROWS[:9]]
    assert report.order == "2026-03-09 08:30:00 to 2026-03-15 00:30:08"


def format_csv_with_dates(date_format):
    return format_csv(map_column("time", lambda time: time.strftime(date_format)))


EQUIVALENT_FILES = {
    "semicolons": format_csv(ROWS, delimiter=";"),
    "tabs": format_csv(ROWS, delimiter="\t"),
    "quoted": format_csv(ROWS, quoting=csv.QUOTE_ALL, lineterminator="\n"),
    "bom": "\ufeff" + format_csv(ROWS),
    "title": "Algebra, spring term\nStudent,all\n\n" + format_csv(ROWS, delimiter=";"),
    "empty rows": format_csv([[], *ROWS[:5], [""] * 5, [], *ROWS[5:], []]),
    "total row": format_csv([*ROWS, ["Total", "", "", 45, ""]]),
    "spreadsheet dates": format_csv(
        map_column("time", lambda time: (time - datetime(1899, 12, 30)) / timedelta(1))
    ),
    "joined files": format_csv(ROWS[:20]) + format_csv(ROWS[20:]),
    "other names": format_csv(
        ROWS, ["User ID", "PROBLEM_ID", " Skill ", "Is Correct", "Timestamp"]
    ),
    "booleans": format_csv(map_column("correct", lambda answer: ["FALSE", "TRUE"][answer])),
    "yes and no": format_csv(map_column("correct", lambda answer: ["No", " yes"][answer])),
    "words": format_csv(map_column("correct", lambda answer: ["incorrect", "Correct"][answer])),
    "decimals": format_csv(map_column("correct", lambda answer: f"{answer},0"), delimiter=";"),
    "tildes": format_csv(map_column("kcs", lambda kcs: "~~".join(reversed(kcs.split("|"))))),
    "unsorted": format_csv(_rng.sample(ROWS, len(ROWS))),
    "row per kc": format_csv(expand_kcs(ROWS)),
    "row per kc, unsorted": format_csv(_rng.sample(expand_kcs(ROWS), len(expand_kcs(ROWS)))),
    "duplicates": format_csv(ROWS + ROWS[:7]),
    "day first": format_csv_with_dates("%d/%m/%Y %H:%M:%S"),
    "dots": format_csv_with_dates("%d.%m.%y %H:%M:%S"),
    "month first": format_csv_with_dates("%-m/%-d/%Y %-I:%M:%S %p"),
    "month names": format_csv_with_dates("%b %d, %Y %H:%M:%S"),
    "weekday": format_csv_with_dates("%a %d/%m/%Y %H:%M:%S"),
    "clock first": format_csv_with_dates("%H:%M:%S %d/%m/%Y"),
    "spaces": format_csv_with_dates("%d %m %YT%H:%M:%S"),
    "named zone": format_csv(
        map_column("time", lambda time: f"{time - timedelta(hours=5):%Y/%m/%d %I:%M:%S %p} EST")
    ),
    "gmt offset": format_csv(
        map_column("time", lambda time: f"{time + timedelta(hours=1):%Y/%m/%d %X} GMT+1")
    ),
    "slashes": format_csv_with_dates("%Y/%m/%d %H:%M:%S"),
    "zone": format_csv(
        map_column("time", lambda time: f"{time + timedelta(hours=2):%Y-%m-%dT%H:%M:%S}+02:00")
    ),
    "unix ms": format_csv(
        map_column("time", lambda time: int((time - datetime(1970, 1, 1)).total_seconds()) * 1000)
    ),
    "date and time": format_csv(
        [[*row[:4], f"{row[4]:%d/%m/%Y}", f"{row[4]:%H:%M:%S}"] for row in ROWS],
        [*HEADER[:4], "Date", "Time"],
    ),
}


@pytest.mark.parametrize("variant", EQUIVALENT_FILES)
def test_file_variant_equals_canonical_file(variant):
    assert compute_digest(EQUIVALENT_FILES[variant]) == compute_digest(format_csv(ROWS))


def test_excel_parquet_and_dataframes_equal_canonical_file():
    frame, expected_digest = pd.DataFrame(ROWS, columns=HEADER), compute_digest(format_csv(ROWS))
    with pd.ExcelWriter("log.xlsx") as workbook:
        pd.DataFrame({"about": ["notes"]}).to_excel(workbook, sheet_name="Read me")
        frame.to_excel(workbook, sheet_name="Log", startrow=2, startcol=1, index=False)
    typed = frame.assign(kcs=frame.kcs.str.split("|"), correct=frame.correct == 1)
    typed.to_parquet("log.parquet")
    categories = frame.astype({"student": "category", "correct": float})
    sources = [Path("log.xlsx"), Path("log.parquet"), typed, categories, frame.set_index("student")]
    assert [compute_digest(source) for source in sources] == [expected_digest] * 5


def test_options_map_columns_and_resolve_ambiguities():
    rows = map_column(
        "correct",
        lambda answer: [4.5, 5][answer],
        map_column("time", lambda time: f"{time:%y-%m-%d %X}"),
    )
    names = dict(zip(HEADER, ["who", "what", "about", "marks", "when"], strict=True))
    actual = compute_digest(
        format_csv(rows, list(names.values())), pass_mark=5, date_order="ymd", **names
    )
    assert actual == compute_digest(format_csv(ROWS))


def test_the_report_counts_ties_duplicates_and_merged_rows():
    tie, blank = ["a", "new", "7", 1, START], ["a", "7", "7", "", START]
    report, _ = import_source(format_csv([*expand_kcs(ROWS), tie, tie, blank]))
    merged = len(expand_kcs(ROWS)) - len(ROWS)
    assert (report.ties, report.duplicates, report.merged, report.unanswered) == (1, 1, merged, 1)
    assert (
        import_source(format_csv([*ROWS, tie, tie]), keep_duplicates=True)[0].counts["attempts"]
        == 110
    )


RETRIES = [["z", "p", "a|b", 0], ["z", "p", "a|b", 0], ["z", "q", "c", 1], ["z", "p", "a|b", 1]]
UNTIMED = [row[:4] for row in ROWS] + RETRIES


@pytest.mark.parametrize(
    "rows",
    [UNTIMED, expand_kcs(UNTIMED), UNTIMED[:-4] + sorted(expand_kcs(RETRIES[:2])) + RETRIES[2:]],
    ids=["joined", "row per kc", "retries grouped by kc"],
)
def test_without_times_file_order_is_kept_and_identical_rows_are_retries(rows):
    _, dataset = import_source(format_csv(rows, HEADER[:4]))
    assert get_attempts(dataset, "z") == [("p", 0), ("p", 0), ("q", 1), ("p", 1)]
    assert len(dataset.log) == len(UNTIMED)


def test_rows_of_one_attempt_merge_even_when_the_file_is_sorted_by_kc():
    rows = sorted(expand_kcs(UNTIMED), key=lambda row: row[2])
    assert len(import_source(format_csv(rows, HEADER[:4]))[1].log) == len(UNTIMED)


def test_identical_rows_on_one_day_are_retries_when_there_is_no_time_of_day():
    rows = [[*row, "2026-03-09"] for row in expand_kcs(UNTIMED)]
    assert get_attempts(import_source(format_csv(rows))[1], "z") == [
        ("p", 0),
        ("p", 0),
        ("q", 1),
        ("p", 1),
    ]


def test_local_midnight_counts_as_date_only():
    frame = pd.DataFrame(UNTIMED, columns=HEADER[:4])
    frame["time"] = pd.Timestamp("2026-03-09", tz="Europe/Paris")
    assert len(import_source(frame)[1].log) == len(UNTIMED)


def test_newest_first_file_keeps_order_of_ties():
    rows = map_column("time", lambda time: time.date())
    assert compute_digest(format_csv(rows[::-1])) == compute_digest(format_csv(rows))


def test_log_without_questions_imports_and_merges_rows():
    def format_without_questions(rows):
        return format_csv([[row[0], *row[2:]] for row in rows], ["student", *HEADER[2:]])

    assert compute_digest(format_without_questions(expand_kcs(ROWS))) == compute_digest(
        format_without_questions(ROWS)
    )
    report, dataset = import_source(format_without_questions(ROWS))
    assert (dataset.lacks, report.counts["attempts"]) == ("questions", 108)
    conflicting_rows = [["z", "", "u", 1, START], ["z", "", "v", 0, START]]
    assert (
        import_source(format_without_questions(expand_kcs(ROWS) + conflicting_rows))[0].counts[
            "attempts"
        ]
        == 110
    )
    quiz = map_column("time", lambda _: START)
    assert import_source(format_without_questions(quiz))[0].counts["attempts"] == 108


def test_names_that_differ_only_in_case_stay_distinct_and_are_reported():
    report, dataset = import_source(format_csv_with_cell("kcs", "c++"))
    assert {"C++", "c++"} < set(dataset.kcs)
    assert "the KCs 'C++' and 'c++' look alike" in str(report)


def test_gradebook():
    grades = [
        [f"{student:03}", "keen", student % 2, "", student % 3 == 0, 2] for student in range(12)
    ]
    header = ["Student ID", "Remarks", "007", "7", "x,y", "Total"]
    report, dataset = import_source(
        "Quiz 1\n" + format_csv([*grades, ["Average", "", 0.5, "", 0.3, 2]], header)
    )
    assert get_attempts(dataset, "003") == [("007", 1), ("x,y", 1)]
    assert (dataset.lacks, report.unanswered, report.counts["students"]) == ("kcs", 12, 12)
    frame = pd.DataFrame(grades, columns=header).set_index("Student ID").rename_axis(None)
    assert (
        compute_digest(frame)
        == compute_digest(frame.to_csv())
        == compute_digest(format_csv(grades, header))
    )


@pytest.mark.parametrize(
    "metadata",
    [
        {"Quizzes Current Points": "2.00", "Unposted Final Score": "50.00"},
        {"Course total (Real)": "2.00", "Last downloaded from this course": "1772528400"},
        {"Started on": "3 March 2026  9:10 AM", "Time taken": "5 mins", "Grade/2.00": "1.00"},
    ],
    ids=["Canvas", "Moodle course", "Moodle quiz"],
)
def test_total_and_time_columns_are_not_questions(metadata):
    header = ["Last name", "Email address", *metadata, "Grade 1", "Q. 2 /1.00"]
    rows = [
        ["Lee", f"{student}@uni.edu", *metadata.values(), "1.00", "0.00"] for student in range(10)
    ]
    average = ["Overall\N{NO-BREAK SPACE}average", "", *[""] * len(metadata), "1.00", "0.00"]
    _, dataset = import_source(format_csv([*rows, average], header), pass_mark=0.5)
    assert (len(dataset.students), dataset.questions) == (10, ["Grade 1", "Q. 2 /1.00"])


@pytest.mark.parametrize("start_column", ["Started on", "Started"])
def test_moodle_quiz_submissions_are_sorted_by_start_time(start_column):
    header = ["Last name", "Email address", start_column, "Grade/2.00", "Q. 1 /1.00", "Q. 2 /1.00"]
    later = [
        ["Lee", f"{student}@uni.edu", "10 March 2026  9:10 AM", 2, 1, 1] for student in range(10)
    ]
    first = [
        ["Lee", f"{student}@uni.edu", "9 March 2026  1:10 PM", 0, 0, "-"] for student in range(10)
    ]
    quiz = format_csv([*later, *first, later[3]], header)
    first_question, second_question = header[-2:]
    report, dataset = import_source(quiz)
    assert get_attempts(dataset, "3@uni.edu") == [
        (first_question, 0),
        (first_question, 1),
        (second_question, 1),
    ]
    assert repr(start_column) in report.order
    assert "10 rows are further submissions" in report.notes[0]
    assert "1 rows duplicate a submission" in report.notes[1]
    assert compute_digest(quiz.replace("Grade/", "GRADE/")) == compute_digest(quiz)
    in_file_order = import_source(quiz, ignore=start_column)[1]
    assert get_attempts(in_file_order, "0@uni.edu") == [
        (first_question, 1),
        (second_question, 1),
        (first_question, 0),
    ]
    with pytest.raises(LearnbenchError, match=r":3: column 'Last name'.*one row per student"):
        import_source(quiz, ignore="Email address")


def test_submissions_on_one_day_are_distinguished_by_time():
    header = ["Email", "Date", "Time", "Grade/2.00", "A", "B"]
    submissions = [["14:00", 2, 1, 1], ["09:00", 1, 0, 1], ["11:00", 1, 0, 1], ["11:00", 1, 0, 1]]
    quiz = format_csv(
        [
            [f"{student}@uni.edu", "2026-03-09", *row]
            for student in range(10)
            for row in submissions
        ],
        header,
    )

    def get_answers(**options):
        actual = get_attempts(import_source(quiz, **options)[1], "0@uni.edu")
        return [correct for question, correct in actual if question == "A"]

    assert get_answers() == [0, 0, 1]
    assert get_answers(keep_duplicates=True) == [0, 0, 0, 1]
    assert get_answers(ignore="Time") == [1, 0, 0, 0]


def test_google_forms_quiz_uses_score_columns():
    parts = ["", " [Score]", " [Feedback]"]
    header = [
        "Username",
        "Total score",
        *(index + part for index in ("Age", "A", "Total") for part in parts),
    ]
    cells = ["2.00 / 3", 19, "-- / 0", "", 1, "0.00 / 1", "", 0, "2.00 / 2", ""]
    quiz = format_csv([[student, *cells] for student in range(10)], header)
    assert get_attempts(import_source(quiz)[1], "0") == [("A [Score]", 0), ("Total [Score]", 1)]
    with pytest.raises(LearnbenchError, match=r"not 0 or 2.*--pass-mark"):
        import_source(quiz.replace("2.00 / 2", "1.00 / 2"))


def test_an_assistments_export_is_ordered_by_order_id():
    header = ["order_id", "user_id", "problem_id", "correct", "skill_id", "skill_name"]
    rows = [[9 + 100 * student, student, 1, 1, "1_2", "Add"] for student in range(10)]
    rows += [
        [8 + 100 * student, student, 2, 0, skill, "Any"]
        for skill in (2, 3)
        for student in range(10)
    ]
    _, dataset = import_source(format_csv(rows, header))
    assert (get_attempts(dataset, "1"), dataset.kcs) == ([("2", 0), ("1", 1)], ["1", "2", "3"])


def test_datashop_export():
    header = "Anon Student Id\tProblem Name\tStep Name\tFirst Attempt\tKC (Single-KC)\tKC (F2011)\n"
    body = "".join(
        f's{student}\tP\t"a\thint\tall\tx~~y\ns{student}\tP\tb\tcorrect\tall\t\n'
        for student in range(10)
    )
    report, dataset = import_source(header + body)
    assert get_attempts(dataset, "s0") == [('P / "a', 0), ("P / b", 1)]
    assert (report.counts["KCs"], report.untagged_questions) == (2, 1)


def format_csv_with_cell(column, value):
    return format_csv([*ROWS[:3], *map_column(column, lambda _: value, ROWS[3:4]), *ROWS[4:]])


INVALID_FILES = {
    r"log.csv:5: column 'correct' holds '0.5'.*--pass-mark": format_csv_with_cell("correct", 0.5),
    r"log.csv:5: column 'correct' holds 'maybe'": format_csv_with_cell("correct", "maybe"),
    r"log.csv:5: column 'student' is empty": format_csv_with_cell("student", ""),
    r"log.csv:5: column 'time' is empty": format_csv_with_cell("time", ""),
    r"log.csv:5: column 'time' holds 'today'": format_csv_with_cell("time", "today"),
    r"log.csv:5: column 'time' holds '2026-13-05'": format_csv_with_cell("time", "2026-13-05"),
    r"log.csv:2: .*day-first or month-first.*--date-order": format_csv_with_dates(
        "0%w/05/2026"
    ).replace("00/", "07/"),
    r"day-first, but others are month-first": format_csv_with_dates("%d/%m/%Y")
    + "a,7,7,1,03/25/2026",
    r"log.csv:2: column 'time' holds 'Mar 09 08:30'": format_csv_with_dates("%b %d %H:%M"),
    r"year last and no separators": format_csv_with_dates("%d%m%Y"),
    r"could start or end with the year": format_csv_with_dates("%y/%m/%d %X"),
    r"'Finished' behaves like a time.*--time": format_csv(ROWS[::-1], [*HEADER[:4], "Finished"]),
    r"repeats the previous answer.*--kcs 'Standard'": format_csv(
        expand_kcs(UNTIMED), [*HEADER[:2], "Standard", "correct"]
    ),
    r"too few students have an answer \(3\).*at least 10": format_csv(ROWS[:27]),
    "no row has an answer": format_csv([]),
    r"log.csv:1: no header found": "",
    r"no column names the student.*--student": format_csv(ROWS, ["who", *HEADER[1:]]),
    r"--correct": format_csv(ROWS, [*HEADER[:3], "ok", "time"]),
    r"--question or --kcs": format_csv(ROWS, ["student", "what", "about", *HEADER[3:]]),
    r"two columns are named 'correct'": format_csv(ROWS, [*HEADER[:4], "Correct"]),
    r"several KC models": format_csv(ROWS, ["student", "KC (a)", "KC (b)", *HEADER[3:]]),
    r"log.csv:110: this row has 6 cells": format_csv(ROWS) + "a,x,y,7,1,2026-03-09",
    r"log.csv:110: this row is not valid CSV": format_csv(ROWS) + 'a,"x,7,1,2026-03-09\nb',
    r"has 6[5-9] KCs": format_csv_with_cell("kcs", "|".join(f"k{index}" for index in range(64))),
}


@pytest.mark.parametrize("message", INVALID_FILES)
def test_invalid_input_reports_cause_and_writes_no_file(message):
    with pytest.raises(LearnbenchError, match=message):
        import_source(INVALID_FILES[message])
    assert not Path("home").exists()


@pytest.mark.parametrize("name", ["log.csv", "log.xlsx", "log.parquet"])
def test_corrupt_file_error_has_file_name(name):
    Path(name).write_bytes(b"\xff\xfe\x00junk")
    with pytest.raises(LearnbenchError, match=name):
        import_source(Path(name))


def test_non_utf8_file_requires_encoding_option():
    Path("old.csv").write_bytes(format_csv_with_cell("student", "Zoë").encode("cp1252"))
    with pytest.raises(LearnbenchError, match="--encoding"):
        import_source(Path("old.csv"))
    assert "Zoë" in import_source(Path("old.csv"), encoding="cp1252")[1].students


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_CELLS"])
def test_file_over_size_limit_is_rejected(monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 100)
    with pytest.raises(LearnbenchError, match="the limit is 100"):
        import_source(format_csv(ROWS))


def test_overwriting_a_dataset_requires_replace():
    first = compute_digest(format_csv(ROWS))
    learnbench.import_log("log.csv", "course")  # the same data again
    with pytest.raises(LearnbenchError, match="--replace"):
        learnbench.import_log(pd.DataFrame(ROWS[1:], columns=HEADER), "course")
    assert read_header(DATASET_STORE.get_path("course"))["digest"] == first
    assert {path.name for path in DATASET_STORE.get_path("course").parent.iterdir()} <= {
        "course.npz",
        ".lock",
    }
    for name in ("assist2009", "../up", "My Course"):
        with pytest.raises(LearnbenchError, match=r"built-in|cannot be"):
            learnbench.import_log("log.csv", name)


def test_imported_log_works_with_every_command_and_keeps_identifiers(invoke_cli):
    Path("log.csv").write_text(format_csv(ROWS))
    assert "12 students" in invoke_cli("data", "import", "log.csv", "--name", "course").stdout
    assert "course (kt): imported" in invoke_cli("data", "list").stdout
    result = invoke_cli("run", "kt", "--dataset=course", "--model=best-lr", "--model=ceiling")
    assert result.returncode == 0
    assert "it needs the true parameters of a simulator" in result.stdout
    exported = pd.concat(map(pd.read_parquet, Path("results").rglob("*.parquet")))
    assert set(exported.student) > set(exported.question) == set(TRICKY_NAMES)
    assert {kc for cell in exported.kcs for kc in cell.split("|")} == set(TRICKY_NAMES)


def test_real_exports(data_mirror):
    report, _ = import_source(data_mirror / "kt/assist2009/assistment_test15.csv")
    orders = pd.read_csv(data_mirror / "kt/assist2009/assistment_test15.csv").order_id.nunique()
    assert (report.counts["students"], report.counts["attempts"]) == (15, orders)
    assert import_source(data_mirror / "kt/algebra2005/ct.csv")[0].counts["students"] == 11
