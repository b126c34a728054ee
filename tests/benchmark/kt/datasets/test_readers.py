"""The readers of public datasets, on small files in each dataset's layout."""

import zipfile
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from learnbench.benchmark.datasets.downloads import load_locked_files
from learnbench.benchmark.errors import DataError
from learnbench.benchmark.kt.datasets import dbe_kt22, eedi, kddcup2010, statics2011, synthetic5
from tests.helpers import get_histories


def write_archive(members):
    with zipfile.ZipFile("data.zip", "w") as zip_file:
        for name, content in members.items():
            zip_file.writestr(name, content)
    return [Path("data.zip")]


def write_files(**contents):
    for name, content in contents.items():
        Path(name).write_text(content)
    return list(map(Path, contents))


def get_named_histories(dataset):
    return {
        student: [
            (dataset.questions[question], [dataset.kcs[kc] for kc in kcs], answer)
            for question, kcs, answer in history
        ]
        for student, history in zip(dataset.students, get_histories(dataset), strict=True)
    }


def test_statics_splits_kcs_and_keeps_untagged_questions_under_a_placeholder():
    table = "qid\tskillid\tskillname\n1\t1\ta~~b\n2\t11\t\n"
    dataset = statics2011.read_dataset(
        write_files(train="2\n1,2\n0,1\n", test="1\n2\n0\n", table=table)
    )
    assert get_named_histories(dataset) == {
        "train-0": [("1", ["a", "b"], 0), ("2", [""], 1)],
        "test-0": [("2", [""], 0)],
    }
    assert (dataset.counts["KCs"], dataset.course.untagged_kc, dataset.questions_as_kcs) == (
        2,
        0,
        True,
    )


def test_synthetic5_keeps_column_order_and_each_questions_difficulty():
    question_table = "".join(
        f"0.5\t0.5\t{question % 2}\t{question / 10}\n" for question in range(12)
    )
    dataset = synthetic5.read_dataset(
        write_files(answers="1,0,0,0,0,0,0,0,0,0,0,1\n", question_table=question_table)
    )
    assert get_named_histories(dataset)["0"] == [
        (str(question), [str(question % 2)], int(question in (0, 11))) for question in range(12)
    ]
    assert dataset.course.generator.difficulty[dataset.questions.index("10")] == 1.0


def test_dbe_sorts_by_utc_drops_duplicates_and_keeps_text():
    members = {
        "Transaction.csv": "id,student_id,question_id,start_time,answer_state\n"
        "1,5,36,2019-11-03 01:10:00.000 -0800,true\n2,5,37,2019-11-03 01:50:00.000 -0700,false\n"
        "3,5,37,2019-11-03 01:50:00.000 -0700,true\n",
        "Question_KC_Relationships.csv": "question_id,knowledgecomponent_id\n36,1\n36,2\n37,2\n",
        "Questions.csv": 'id,question_text\n37,"Two\nlines"\n36,NA\n',
        "KCs.csv": "id,name,description\n1,Set,A collection\n2,Join,\n",
    }
    dataset = dbe_kt22.read_dataset(write_archive(members))
    assert get_named_histories(dataset) == {"5": [("37", ["2"], 0), ("36", ["1", "2"], 1)]}
    assert dataset.course.question_text == ["NA", "Two\nlines"]
    assert dataset.course.kc_text == ["Set: A collection", "Join"]


def test_kddcup_in_the_official_layout():
    rows = [
        "Row|Anon Student Id|Problem Name|Step Name|First Transaction Time|"
        "Correct First Attempt|KC(Default)",
        '1|s|P|"x|2005-09-09 12:25:00.0|1|a~~b',
        "2|s|P|NA|2005-09-09 12:24:00.0|0|a",
        "3|s|P|NA|2005-09-09 12:24:00.0|0|a",
        "4|s|P|z|2005-09-09 12:26:00.0|1|",
    ]
    member = {"directory/algebra_2005_2006_train.txt": "\r\n".join(rows).replace("|", "\t")}
    assert get_named_histories(kddcup2010.read_dataset(write_archive(member))) == {
        "s": [("P / NA", ["a"], 0), ('P / "x', ["a", "b"], 1)]
    }


def test_kddcup_on_a_raw_sample(data_mirror):
    content = (data_mirror / "kt/algebra2005/ct.csv").read_bytes()
    dataset = kddcup2010.read_dataset(write_archive({"algebra_2005_2006_train.txt": content}))
    assert dataset.counts["students"] == 11
    assert 14_600 < dataset.counts["attempts"] <= 14_701  # the rows that have a KC


def write_eedi_archive(log, dates, questions, subjects):
    return write_archive(
        {
            "data/train_data/train_task_1_2.csv": log,
            "data/metadata/answer_metadata_task_1_2.csv": dates,
            "data/metadata/question_metadata_task_1_2.csv": questions,
            "data/metadata/subject_metadata.csv": subjects,
        }
    )


def test_eedi_in_the_official_layout():
    paths = write_eedi_archive(
        "QuestionId,UserId,AnswerId,IsCorrect\n1,9,30,1\n2,9,20,0\n1,9,10,0\n2,9,40,1\n",
        "AnswerId,DateAnswered\n10.0,2020-03-11 09:27:00.000\n30.0,2020-03-11 09:28:00.000\n"
        "20.0,2020-03-11 09:27:00.000\n,2020-03-11 09:29:00.000\n",
        'QuestionId,SubjectId\n1,"[3, 71, 98, 209]"\n2,"[3, 209, 210]"\n',
        "\ufeffSubjectId,Name,ParentId,Level\n3,Maths,NULL,0\n209,A,98,3\n210,B,98,3\n",
    )
    expected = [("2", ["209", "210"], 0), ("1", ["209"], 0), ("1", ["209"], 1)]
    assert get_named_histories(eedi.read_dataset(paths)) == {"9": expected}


def test_eedi_on_a_raw_sample(data_mirror):
    log, questions, subjects = (
        (data_mirror / f"kt/eedi/{name}.csv").read_bytes()
        for name in ("valid_task_4", "question_metadata_task_3_4", "subject_metadata")
    )
    answers = pd.read_csv(data_mirror / "kt/eedi/valid_task_4.csv")[["AnswerId"]]
    dates = answers.assign(DateAnswered="2020-03-11 09:27:00.000").to_csv(index=False)
    dataset = eedi.read_dataset(write_eedi_archive(log, dates, questions, subjects))
    assert tuple(dataset.counts.values()) == (246, 901, 56, 75_380)


def test_archive_with_unexpected_layout_names_missing_member():
    with pytest.raises(DataError, match=r"subject_metadata\.csv does not match the official"):
        eedi.read_dataset(write_archive({"other.csv": ""}))


def test_failed_download_error_has_source_page_and_cache_path():
    file = replace(load_locked_files()["kt/algebra2005/algebra_2005_2006.zip"], url="no-url")
    with pytest.raises(DataError) as error:
        file.fetch()
    assert str(file.cache_path) in str(error.value)
    assert file.page in str(error.value)
