"""A shipped model's behaviour may change only together with its revision."""

from importlib.util import find_spec

import pytest

from learnbench.benchmark.model import PROFILES
from learnbench.benchmark.registry.discovery import list_installed_models
from learnbench.benchmark.registry.revisions import get_model_revision, load_revision_lock
from tests.regression import cases

LOCK = load_revision_lock()
EXPECTED = cases.load_expected()


@pytest.fixture(scope="session")
def encoder_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("regression")


def test_revision_lock_is_current():
    modified_models = []
    for model_key, revisions in LOCK.models.items():
        task_name, model_name = model_key.split("/")
        model_file = list_installed_models(task_name, include_variants=True)[model_name]
        if get_model_revision(task_name, model_file, "cpu") != revisions["cpu"][0]:
            modified_models.append(model_key)
    assert not modified_models, "The source of these models changed. Run tox -e lock-revisions."


@pytest.mark.parametrize("model_key", LOCK.models)
def test_predictions_match_revision(model_key, encoder_directory, request):
    if model_key.startswith("keyphrase/"):
        request.getfixturevalue("tagger")
    if model_key == "keyphrase/embedrank-doc2vec" and not find_spec("gensim"):
        pytest.skip("needs gensim: run python install_gensim.py")
    for profile in PROFILES:
        expected = EXPECTED[model_key, profile]
        assert expected["revision"] == LOCK.models[model_key][profile][0]
        actual = cases.run_case(model_key, profile, encoder_directory)
        assert not cases.find_differences(expected, actual), (
            f"The behaviour of {model_key} changed in the {profile} profile. If that is intended, "
            f"run tox -e lock-revisions -- --raise {model_key}"
        )


def test_different_validation_split_is_detected(tmp_path, monkeypatch):
    monkeypatch.setattr("learnbench.benchmark.kt.folds.VALIDATE_ONE_IN", 5)
    actual = cases.run_case("kt/question-mean", "cpu", tmp_path)
    differences = cases.find_differences(EXPECTED["kt/question-mean", "cpu"], actual)
    assert any(difference.startswith("valid_attempts was") for difference in differences)
