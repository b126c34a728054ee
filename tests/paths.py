"""Directories that the tests read."""

from pathlib import Path

PROJECT_ROOT = Path(__file__).parents[1]
FIXTURE_DIRECTORY = PROJECT_ROOT / "tests/fixtures"
