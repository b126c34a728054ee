"""Timestamps written as one number, such as 20260315143000."""

import pandas as pd
import pytest

import learnbench


@pytest.mark.parametrize("time_format", ["%Y%m%d%H%M", "%Y%m%d%H%M%S"])
def test_a_newest_first_log_is_refused_until_its_time_column_is_named(time_format):
    times = pd.date_range("2026-03-15 14:30", periods=4, freq="47min", tz="UTC")
    log = pd.DataFrame(
        {"student": student, "question": f"q{step}", "correct": (student + step) % 2, "x": time}
        for student in range(12)
        for step, time in reversed(list(enumerate(times.strftime(time_format))))
    )
    with pytest.raises(learnbench.LearnbenchError, match="--time 'x'"):
        learnbench.import_log(log, "course")
    learnbench.import_log(log, "course", time="x")
    learnbench.export_dataset("course", "course.csv")
    history = pd.read_csv("course.csv").head(4)
    assert history.question.tolist() == ["q0", "q1", "q2", "q3"]
    assert pd.to_datetime(history.time, utc=True).tolist() == times.tolist()
