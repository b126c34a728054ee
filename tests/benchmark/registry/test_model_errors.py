import pytest

from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.registry.discovery import ModelFile
from learnbench.benchmark.registry.model_errors import wrap_model_errors


@pytest.mark.parametrize(
    ("fit_body", "expected_message"),
    [
        ("1 / 0", "custom failed: custom.py:8: ZeroDivisionError: division by zero"),
        ("raise Skip('it needs a GPU')", "custom cannot be trained: it needs a GPU."),
    ],
)
def test_model_exception_is_converted_to_one_line(write_model_file, fit_body, expected_message):
    model_file = ModelFile(write_model_file("custom", fit=fit_body))
    with pytest.raises(LearnbenchError) as error, wrap_model_errors(model_file, "be trained"):
        model_file.load().fit(None, None, None)
    assert str(error.value) == expected_message
