import subprocess
import sys

from tests.paths import PROJECT_ROOT


def test_tagger_installer_falls_back_to_spacy_without_micromamba(tmp_path):
    (tmp_path / "spacy.py").write_text("import sys; print(*sys.argv[1:]); sys.exit(1)")
    command = [sys._base_executable, "-S", PROJECT_ROOT / "install_tagger.py"]
    result = subprocess.run(command, env={"PATH": ""}, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith("download en_core_web_sm-3.8.0 --direct\nThe tagger was not")


def test_gensim_installer_lists_its_requirements_when_pip_fails(tmp_path):
    (tmp_path / "pip.py").write_text("raise SystemExit('no route')")
    command = [sys._base_executable, "-S", PROJECT_ROOT / "install_gensim.py"]
    environment = {"PYTHONPATH": str(tmp_path), "PATH": ""}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 1
    assert "no route\ngensim was not installed. The build needs pip or uv" in result.stderr


def test_gensim_installer_runs_pip_through_uv_in_an_environment_without_pip(tmp_path):
    (tmp_path / "uv").write_text('#!/bin/sh\necho "uv $*"; exit 1\n')
    (tmp_path / "uv").chmod(0o755)
    command = [sys._base_executable, "-S", PROJECT_ROOT / "install_gensim.py"]
    result = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert "uv tool run" in result.stderr
    assert f"pip --python {sys._base_executable} -q download" in result.stderr
