import pytest

import learnbench
from learnbench.benchmark.kt.datasets.sources import DATASET_STORE


def test_list_shows_the_state_and_fetch_prepares_the_dataset(invoke_cli):
    assert "assist2009 (kt): not downloaded" in invoke_cli("data", "list").stdout
    assert "simulated (kt): ready" in invoke_cli("data", "fetch", "simulated").stdout
    assert "Did you mean 'assist2009'?" in invoke_cli("data", "fetch", "ASSIST2009").stderr


def test_list_reports_a_corrupt_prepared_copy_and_continues():
    DATASET_STORE.prepare("simulated").path.write_bytes(b"")
    states = {info.name: info.state for info in learnbench.list_datasets()}
    assert "is damaged. Delete" in states["simulated"]
    assert states["assist2009"].startswith("not downloaded")


@pytest.mark.parametrize(
    ("name", "expected_counts"),
    [
        ("assist2009", (4_151, 16_891, 110, 274_590)),
        ("assist2009-expanded", (4_151, 20_224, 110, 325_637)),
        ("statics2011", (333, 1_223, 85, 189_297)),
        ("synthetic5", (4_000, 50, 5, 200_000)),
        ("dbe-kt22", (1_264, 212, 93, 161_632)),
        ("kddcup2010-sample", (114, 48_080, 111, 129_998)),
    ],
)
def test_real_dataset_has_the_expected_counts(data_mirror, name, expected_counts):
    assert tuple(learnbench.fetch_dataset(name).counts.values()) == expected_counts
