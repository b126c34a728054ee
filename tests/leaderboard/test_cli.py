import pytest

from learnbench.leaderboard.cli import build_server_command


@pytest.mark.parametrize(
    ("address", "requested_writable", "expected_writable"),
    [
        ("127.0.0.1", None, True),
        ("127.0.0.1", False, False),
        ("0.0.0.0", None, False),
        ("board.example", None, False),
        ("0.0.0.0", True, True),
    ],
)
def test_only_loopback_is_writable_by_default(address, requested_writable, expected_writable):
    command = build_server_command(address=address, is_writable=requested_writable)
    assert ("--writable" in command) == expected_writable
