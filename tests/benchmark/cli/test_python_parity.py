"""Compare every command, found by introspection, with the public functions that it calls."""

import inspect
import re
from pathlib import Path

import pytest
from typer.main import get_command

import learnbench
from learnbench.benchmark.cli.app import create_app
from learnbench.benchmark.kt.importer.options import ImportOptions

# Python parameters whose names differ from the option's by more than a plural "s".
PARAMETER_BY_OPTION = {
    "set": "settings",
    "store": "path",
    **dict.fromkeys(["spotlight", "sparql", "wikipedia", "timeout"], "endpoints"),
}
# These functions return objects, which the caller formats.
PRINT_OPTIONS = {("keyphrases", "format"), ("study", "format")}
# The command writes files by default. The function returns the tables, and writes on request.
PYTHON_DEFAULTS = {("predict", "out"): None}


def walk_commands(command, path=()):
    if subcommands := getattr(command, "commands", None):
        for name, subcommand in subcommands.items():
            yield from walk_commands(subcommand, (*path, name))
    else:
        yield " ".join(path), command


COMMANDS = dict(walk_commands(get_command(create_app())))
del COMMANDS["leaderboard"]  # replaces its process with Streamlit's server


def list_python_parameters(command):
    """List the parameters of each `learnbench.NAME` in the command, expanding log `**options`."""
    names = set(re.findall(r"learnbench\.(\w+)", inspect.getsource(command.callback)))
    functions = [getattr(learnbench, name) for name in sorted(names & set(learnbench.__all__))]
    assert functions, "the command calls no public function"
    parameters = []
    for function in functions:
        if "ImportOptions" in inspect.getsource(function):
            parameters += inspect.signature(ImportOptions).parameters.values()
        parameters += inspect.signature(function).parameters.values()
    return parameters


def normalize_default(value):
    return str(value) if isinstance(value, Path) else None if value in ((), []) else value


@pytest.mark.parametrize("command_name", COMMANDS)
def test_python_function_has_the_options_and_defaults_of_its_command(command_name):
    parameters = list_python_parameters(COMMANDS[command_name])
    for option in COMMANDS[command_name].params:
        name = option.opts[0].removeprefix("--").replace("-", "_")
        if option.param_type_name != "option" or (command_name, name) in PRINT_OPTIONS:
            continue
        accepted_names = {name, f"{name}s", PARAMETER_BY_OPTION.get(name)}
        defaults = [item.default for item in parameters if item.name in accepted_names]
        assert defaults, f"no Python parameter matches {option.opts[0]}"
        assert not option.envvar, f"{option.envvar} must be read by the Python function"
        if not option.required:
            expected = PYTHON_DEFAULTS.get((command_name, name), normalize_default(option.default))
            assert {*map(normalize_default, defaults)} == {expected}, option.opts[0]


@pytest.mark.parametrize(
    "command_name",
    [
        name
        for name, command in COMMANDS.items()
        if any("--set" in option.opts for option in command.params)
    ],
)
def test_repeated_set_key_is_rejected(command_name, invoke_cli):
    required_arguments = [
        f"{option.opts[0]}=x" if option.param_type_name == "option" else "x"
        for option in COMMANDS[command_name].params
        if option.required
    ]
    arguments = [*command_name.split(), *required_arguments, "--set=width=8", "--set=width =16"]
    result = invoke_cli(*arguments)
    assert result.returncode == 2
    assert "--set width is repeated, with the values 8 and 16" in result.stderr
