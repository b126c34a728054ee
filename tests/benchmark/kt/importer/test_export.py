import random
from pathlib import Path

import pandas as pd
import pytest

import learnbench
from learnbench.benchmark.errors import LearnbenchError
from tests.benchmark.kt.importer.helpers import compute_digest, import_source

NAMES = ["=SUM(A1)", "'=x", "'a", "-1", "007", "7", "Total", "Zoë", 'a "b", c', "1;2", "NA", "@x"]
_rng = random.Random(0)
LOG = pd.DataFrame(
    {
        "student": student,
        "question": NAMES[index],
        "kcs": f"{NAMES[index]}&x|y" if index % 3 else "",
        "correct": _rng.randrange(2),
        "time": pd.Timestamp("2026-03-04 09:00") + pd.Timedelta(seconds=step // 2 * 61.125),
    }
    for student in NAMES
    for step, index in enumerate(_rng.choices(range(len(NAMES)), k=14))
)
OPTIONS = {"kc_separator": "&", "keep_duplicates": True}


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("missing_columns", [[], ["time"], ["kcs"], ["question"]])
def test_export_imports_to_the_same_dataset(suffix, missing_columns):
    expected_digest = compute_digest(LOG.drop(columns=missing_columns), **OPTIONS)
    assert compute_digest(learnbench.export_dataset("course", f"out{suffix}")) == expected_digest


def test_csv_export_has_no_formulas_and_survives_sorting(invoke_cli):
    expected_digest = compute_digest(LOG, **OPTIONS)
    assert invoke_cli("data", "export", "course", "--out=out.csv").returncode == 0
    table = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert list(table) == ["student", "step", "question", "kcs", "correct", "time"]
    assert not table.stack().str.match("[-=+@]").any()
    assert compute_digest(table.sort_values("correct").to_csv(index=False)) == expected_digest


def test_export_overwrites_only_with_replace():
    import_source(LOG, **OPTIONS)
    Path("out.csv").write_text("mine")
    with pytest.raises(LearnbenchError, match="--replace"):
        learnbench.export_dataset("course", "out.csv")
    assert len(pd.read_csv(learnbench.export_dataset("course", "out.csv", replace=True))) == len(
        LOG
    )
    with pytest.raises(LearnbenchError, match="CSV or Parquet"):
        learnbench.export_dataset("course", "out.xlsx")


@pytest.mark.parametrize("name", ["assist2009", "dbe-kt22"])
def test_real_dataset_imports_from_its_export(data_mirror, name):
    report, _ = import_source(learnbench.export_dataset(name, "out.csv"), log_format="table")
    assert report.counts == learnbench.fetch_dataset(name).counts


def test_export_with_a_row_per_kc_is_refused(data_mirror):
    with pytest.raises(LearnbenchError, match="repeats the previous answer"):
        import_source(learnbench.export_dataset("assist2009-expanded", "out.csv"))
