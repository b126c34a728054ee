"""The wheel, the version pins and the published data."""

import json
import os
import subprocess
import sys
import tomllib
import zipfile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import learnbench
from learnbench.benchmark.records.published import load_published_records, load_published_timings
from learnbench.benchmark.task import load_all_tasks
from tests.paths import PROJECT_ROOT

PRINT_LOCATION_AND_DOCUMENT_COUNT = """
import learnbench
from learnbench.benchmark.keyphrase.sources import DATASET_STORE
DATASET_STORE.prepare("lessons")
print(learnbench.__file__, DATASET_STORE.describe("lessons").counts["documents"])
"""


def test_a_wheel_runs_the_benchmark_and_has_the_published_records(tmp_path):
    build_command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path]
    subprocess.run([*build_command, PROJECT_ROOT], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert not [name for name in wheel.namelist() if name.endswith((".parquet", ".db"))]
        wheel.extractall("site")
    environment = os.environ | {
        "PYTHONPATH": str(tmp_path / "site"),
        "MLFLOW_TRACKING_URI": "none://",
    }

    def run_python(*arguments):
        return subprocess.check_output([sys.executable, *arguments], env=environment, text=True)

    def run_learnbench(arguments):
        return run_python("-m", "learnbench", *arguments.split())

    output = run_python("-c", PRINT_LOCATION_AND_DOCUMENT_COUNT)
    assert output == f"{tmp_path}/site/learnbench/__init__.py 20\n"
    assert "majority" in run_learnbench("run kt --model=majority --fold=0")
    assert "lectures" in run_learnbench("run weighting --model=cf --fold=0")
    rows = json.loads(run_learnbench("table kt --published --format=json"))
    assert {"tgmn", "dkt"} <= {row["model"] for row in rows}


def test_every_declared_requirement_has_a_pin_in_its_range():
    lines = (PROJECT_ROOT / "constraints.txt").read_text().splitlines()
    pins = dict(line.split()[0].split("==") for line in lines if not line.startswith("#"))
    metadata = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text())
    groups = [
        metadata["build-system"]["requires"],
        metadata["project"]["dependencies"],
        *metadata["project"]["optional-dependencies"].values(),
        *metadata["dependency-groups"].values(),
    ]
    for requirement in (Requirement(text) for group in groups for text in group):
        if requirement.name != "learnbench":
            assert pins[canonicalize_name(requirement.name)] in requirement.specifier


def test_published_records_are_valid_and_contain_no_local_path():
    records = load_published_records("kt")
    assert records
    for record in records:
        assert (record.status, record.job.model_path, record.job.settings) == ("ok", None, {})
        assert record.audit.startswith("passed")
    for task in ("keyphrase", "keyphrase-layers", "weighting"):
        records = load_published_records(task)
        assert records
        for record in records:
            assert (record.failed, record.job.model_path, record.job.settings) == (False, None, {})


@pytest.mark.parametrize(
    ("task", "min_row_count"), [("kt", 143), ("keyphrase", 78), ("weighting", 32)]
)
def test_every_published_timing_is_attached_to_a_row(task, min_row_count):
    """The converse does not hold: a newly submitted model has no timing record."""
    expected = {(record.job.dataset, record.job.model) for record in load_published_timings(task)}
    rows = [row for table in learnbench.table(task, published=True) for row in table.rows]
    assert {(row.job.dataset, row.job.model) for row in rows if row.timing_records} == expected
    assert len(expected) >= min_row_count


def test_the_published_sizes_match_the_datasets(data_mirror):
    published_sizes = json.loads((PROJECT_ROOT / "learnbench/leaderboard/sizes.json").read_text())
    actual_sizes = {}
    for task in load_all_tasks():
        for name in {record.job.dataset for record in load_published_records(task.name)}:
            digest = task.dataset_store.prepare(name).digest
            actual_sizes[digest] = task.describe_dataset(name).counts
    assert published_sizes.items() <= actual_sizes.items()
    assert len(published_sizes) >= 14
