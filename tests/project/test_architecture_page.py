"""docs/architecture.md names only paths that exist, and its tree lists every package."""

import re
from pathlib import Path

from tests.paths import PROJECT_ROOT

PAGE_TEXT = (PROJECT_ROOT / "docs/architecture.md").read_text()
PACKAGE_DIRECTORY = PROJECT_ROOT / "learnbench"
INDENT_WIDTH = 2


def parse_tree_patterns():
    """Return a glob pattern, relative to the project root, for each name in the page's tree."""
    tree = re.search(r"```tree\n(.*?)```", PAGE_TEXT, re.S)[1]
    patterns, ancestors = [], []
    for indent, names in re.findall(r"^( *)((?:\S+, )*\S+)", tree, re.M):
        del ancestors[len(indent) // INDENT_WIDTH :]
        patterns += ["".join(ancestors) + name for name in names.split(", ")]
        ancestors.append(names)
    return patterns


def test_every_path_in_the_tree_exists():
    patterns = parse_tree_patterns()
    assert "learnbench/benchmark/execution/runner.py" in patterns
    assert [pattern for pattern in patterns if not any(PROJECT_ROOT.glob(pattern))] == []


def test_every_path_in_the_text_exists():
    paths = re.findall(r"`([\w./]+(?:/|\.py|\.toml|\.json))`", PAGE_TEXT)
    assert "execution/runner.py" in paths
    roots = [PROJECT_ROOT, PACKAGE_DIRECTORY, PACKAGE_DIRECTORY / "benchmark"]
    assert [path for path in paths if not any((root / path).exists() for root in roots)] == []


def test_the_tree_lists_every_package():
    packages = {
        path.parent.relative_to(PROJECT_ROOT) for path in PACKAGE_DIRECTORY.rglob("__init__.py")
    }
    assert packages - set(map(Path, parse_tree_patterns())) == set()
