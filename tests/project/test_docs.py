"""The docs' examples run, their commands exist, and their links resolve."""

import re
import runpy
import shlex
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.main import get_command
from typer.testing import CliRunner

import learnbench
from learnbench.benchmark.cli.app import create_app
from tests.paths import PROJECT_ROOT

PAGES = [
    PROJECT_ROOT / "README.md",
    PROJECT_ROOT / "CONTRIBUTING.md",
    *sorted((PROJECT_ROOT / "docs").glob("*.md")),
]
EXAMPLES = {
    f"{page.stem}-{number}": code
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.S))
}


def extract_commands(page):
    """Return the arguments of each `learnbench` command in `page`, in code blocks or inline."""
    text = page.read_text()
    blocks = "".join(re.findall(r"```sh\n(.*?)```", text, re.S))
    blocks = re.sub(r"\S*tox -e bench-(kt|keyphrase|weighting)( --)?", r"learnbench run \1", blocks)
    lines = [*re.split(r"\n|&& ", blocks), *re.findall(r"`(learnbench [^`]*)`", text)]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("learnbench")]


@pytest.fixture(scope="module")
def app():
    return create_app()


def invoke_app(app, arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.mark.parametrize("name", EXAMPLES)
def test_example_runs(name, disable_mlflow, capsys, request):
    header = re.match(r"# (\w+\.py)(?:, for (\w+))?\n", EXAMPLES[name])
    path = Path(header[1] if header else "example.py")
    path.write_text(EXAMPLES[name])
    if "keyphrase" in EXAMPLES[name]:
        request.getfixturevalue("tagger")
    if header and header[2]:
        assert learnbench.run(header[2], models=path).tables[0].to_dicts()[0]["f1"] > 0
    elif header:
        assert learnbench.run("kt", models=path, folds=0).records[0].metrics["auc"] > 0.55
    else:
        runpy.run_path(str(path))
        assert capsys.readouterr().out


def test_every_command_and_option_exists(app):
    commands = [arguments for page in PAGES for arguments in extract_commands(page)]
    assert len(commands) > 80
    root_command = get_command(app)
    for arguments in commands:
        command, words = root_command, list(arguments)
        while words and hasattr(command, "commands") and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        valid_options = {
            "--help",
            *(name for parameter in command.params for name in parameter.opts),
        }
        assert {word for word in words if word.startswith("--")} <= valid_options, arguments


def test_the_table_commands_of_the_papers_page_run(app):
    commands = extract_commands(PROJECT_ROOT / "docs/papers.md")
    table_commands = [arguments for arguments in commands if arguments[0] == "table"]
    assert len(table_commands) == 4
    for arguments in table_commands:
        assert "all equivalent to it" in invoke_app(app, arguments)


def test_the_readme_commands_import_train_and_predict(app):
    rng = np.random.default_rng(0)
    questions = rng.integers(12, size=600)
    log = {"student": np.arange(600) // 15, "question": questions, "kc": questions % 3}
    pd.DataFrame(log | {"correct": rng.integers(2, size=600)}).to_csv("answers.csv", index=False)
    for arguments in extract_commands(PROJECT_ROOT / "README.md"):
        if {"my-course", "my-model"} & set(arguments):
            invoke_app(app, arguments)
    assert len(pd.read_csv("predictions/mastery.csv")) == 40 * 3


def test_the_papers_page_names_files_that_exist():
    paths = re.findall(r"`([\w/]+(?:\.py|/\w+))`", (PROJECT_ROOT / "docs/papers.md").read_text())
    assert len(paths) > 30
    assert [path for path in paths if not (PROJECT_ROOT / "learnbench" / path).exists()] == []


def test_the_citation_and_the_changelog_have_this_version():
    assert f"\nversion: {version('learnbench')}\n" in (PROJECT_ROOT / "CITATION.cff").read_text()
    changelog = (PROJECT_ROOT / "CHANGELOG.md").read_text()
    assert re.search(r"## (.*)", changelog)[1] == version("learnbench")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked_path = page.parent / target if target else page
        assert linked_path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked_path.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings
            ]
