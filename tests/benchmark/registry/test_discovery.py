import pytest

from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.kt.contract import KTModel
from learnbench.benchmark.model import TextModel
from learnbench.benchmark.registry.discovery import require_subclass, select_models


def test_model_file_cannot_have_the_name_of_an_installed_model(write_model_file):
    with pytest.raises(LearnbenchError, match="both named 'dkt'"):
        select_models("kt", [str(write_model_file("dkt"))])


def test_wrong_base_class_error_names_the_required_base_class():
    with pytest.raises(LearnbenchError, match=r"TextModel is not a KT model.*contract\.KTModel"):
        require_subclass(TextModel, KTModel, "KT model")
