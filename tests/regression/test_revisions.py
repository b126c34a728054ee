"""The effect of source edits on a model's revision. Each test edits a copy of the source tree."""

import json
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pytest

from tests.paths import PROJECT_ROOT

PRINT_REVISIONS = """
import json
from pathlib import Path
from learnbench.benchmark.registry.discovery import ModelFile, list_installed_models
from learnbench.benchmark.registry.revisions import get_model_revision
files = list_installed_models("kt") | {"user": ModelFile(Path("user.py").resolve())}
names = ("dkt", "irt", "user")
print(json.dumps({name: get_model_revision("kt", files[name], "cpu") for name in names}))
"""


@pytest.fixture(scope="module")
def original_revisions(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("original")):
        copy_source_tree()
        return read_revisions()


@pytest.fixture(autouse=True)
def source_tree(isolate_environment):
    copy_source_tree()


def copy_source_tree():
    ignore = shutil.ignore_patterns("__pycache__", "fold*.json")
    for name in ("learnbench", "tests"):
        shutil.copytree(PROJECT_ROOT / name, name, ignore=ignore)
    Path("user.py").write_text("from learnbench.benchmark.kt.neural import NeuralModel\n")


def run_python(*arguments):
    return subprocess.check_output([sys.executable, *arguments], text=True)


def read_revisions():
    return json.loads(run_python("-c", PRINT_REVISIONS))


def list_changed_models(original_revisions):
    revisions = read_revisions()
    return [name for name in revisions if revisions[name] != original_revisions[name]]


def append_comment(path):
    with Path(path).open("a") as file:
        file.write("# edited\n")


@pytest.mark.parametrize(
    ("edited_file", "expected"),
    [
        ("learnbench/tgmn/tgmn.py", []),
        ("learnbench/baselines/dkt.py", ["dkt"]),
        ("user.py", ["user"]),
        ("learnbench/benchmark/kt/trainer.py", ["dkt", "user"]),
        ("learnbench/benchmark/kt/folds.py", ["dkt", "irt", "user"]),
    ],
)
def test_edit_changes_the_models_that_depend_on_the_file(edited_file, expected, original_revisions):
    append_comment(edited_file)
    assert list_changed_models(original_revisions) == expected


def test_locking_after_a_comment_restores_every_revision(original_revisions):
    append_comment("learnbench/benchmark/errors.py")
    assert list_changed_models(original_revisions) == ["dkt", "irt", "user"]
    run_python("-m", "tests.regression.lock", "--raise", "kt/irt")
    assert list_changed_models(original_revisions) == []


def test_only_raising_the_revision_replaces_the_expected_values(original_revisions):
    expected_path = Path("tests/regression/expected.jsonl")
    original_values = expected_path.read_text()
    folds_path = Path("learnbench/benchmark/kt/folds.py")
    folds_path.write_text(
        folds_path.read_text().replace("VALIDATE_ONE_IN = 10", "VALIDATE_ONE_IN = 5")
    )
    run_python("-m", "tests.regression.lock")
    assert expected_path.read_text() == original_values
    run_python("-m", "tests.regression.lock", "--raise", "kt/irt")
    assert expected_path.read_text() != original_values
    assert list_changed_models(original_revisions) == ["irt", "user"]
