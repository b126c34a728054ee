from pathlib import Path

import pytest

import learnbench
from learnbench.benchmark.errors import LearnbenchError


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"models": ["tgnm"]}, "Did you mean 'tgmn'"),
        ({"models": ["missing.py"]}, "no such model file"),
        ({"datasets": ["assist09"]}, "Did you mean 'assist2009'"),
        ({"settings": {"widht": 8}}, "Did you mean 'width'"),
        ({"settings": {"width": "wide"}}, "width is 'wide'; it must be an integer"),
        ({"settings": {"width": 0}}, "at least 1"),
        ({"settings": {"dropout": "nan"}}, "finite"),
        ({"settings": {"dropout": 1}}, r"Invalid setting for dkt: dropout is 1.0"),
        ({"folds": [5]}, "0 to 4"),
        ({"profile": "gpu"}, "Unknown profile"),
        ({"workers": 0}, "at least 1"),
        ({"tune": -1}, "number of trials"),
    ],
)
def test_invalid_argument_raises_before_any_job_starts(options, expected_message):
    with pytest.raises(LearnbenchError, match=expected_message):
        learnbench.run("kt", **{"models": ["dkt"]} | options)
    assert not Path("results").exists()
