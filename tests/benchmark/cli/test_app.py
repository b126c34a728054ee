import subprocess
import sys
from importlib.metadata import version


def test_help_imports_no_slow_library():
    command = [sys.executable, "-X", "importtime", "-m", "learnbench", "--help"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    imported_modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "typer" in imported_modules
    assert not imported_modules & {"torch", "numpy", "pandas", "mlflow", "streamlit"}


def test_version_option_prints_the_installed_version(invoke_cli):
    result = invoke_cli("--version")
    assert (result.returncode, result.stdout) == (0, f"learnbench {version('learnbench')}\n")


def test_user_error_prints_one_line_and_exits_with_status_2(invoke_cli):
    result = invoke_cli("run", "kt", "--set", "width")
    assert (result.returncode, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert line.startswith("Error: --set width has no value.")
