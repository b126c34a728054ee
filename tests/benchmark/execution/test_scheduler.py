"""Interrupted, timed-out and concurrent runs on one results directory."""

import json
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import learnbench
from learnbench.benchmark.execution import processes
from tests.benchmark.run_helpers import (
    LOG_FOLD,
    list_mlflow_runs,
    read_fitted_folds,
    read_record_files,
    run_models,
)
from tests.helpers import wait_until

RUN_COMMAND = [sys.executable, "-m", "learnbench", "run", "kt", "--workers", "1", "--device", "cpu"]


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_killed_run_leaves_no_worker_process_and_resumes(write_model_file):
    block_fold_2 = "while self.context.seed == 2 and not Path('resume').exists(): time.sleep(0.05)"
    model_path = write_model_file("custom", fit=f"{LOG_FOLD}\n{block_fold_2}")
    process = subprocess.Popen([*RUN_COMMAND, "--model", model_path])
    try:
        wait_until(lambda: read_fitted_folds() == "012")
        children = psutil.Process(process.pid).children(recursive=True)
    finally:
        process.kill()
        process.wait()
    wait_until(lambda: all(map(has_exited, children)))
    initial_files = read_record_files()
    assert len(initial_files) == 2

    Path("resume").touch()
    assert not run_models(model_path, workers=1).failures
    assert read_fitted_folds() == "012234"
    assert initial_files.items() < read_record_files().items()
    logged_folds = {run.data.params["fold"] for run in list_mlflow_runs() if run.data.params}
    assert logged_folds == set("01234")


def test_timeout_kills_the_job_and_its_children_and_keeps_its_checkpoints(
    write_model_file, monkeypatch, disable_mlflow
):
    fit_body = (
        "import subprocess\n"
        "if (directory := self.context.checkpoint_directory) is None:\n"
        "    Path('no-directory').touch()\n"
        "elif self.context.seed == 0 and not (directory / 'state').exists():\n"
        "    (directory / 'state').touch()\n"
        "    child = subprocess.Popen(['sleep', '600'], start_new_session=True)\n"
        "    Path(f'{child.pid}.pid').touch()\n"
        "    child.wait()"
    )
    path = write_model_file("hangs", fit=fit_body)
    # The clock passes the timeout when the job has started its child.
    monkeypatch.setattr(processes, "monotonic", lambda: 61 * len(list(Path().glob("*.pid"))))
    timed_out, finished = run_models(path, folds=[0, 1], workers=1, timeout=60).records
    assert (timed_out.status, finished.status) == ("failed", "ok")
    assert "timeout of 60 seconds" in timed_out.cause
    child_pid = int(next(Path().glob("*.pid")).stem)
    wait_until(lambda: not psutil.pid_exists(child_pid) or has_exited(psutil.Process(child_pid)))
    assert [path.name for path in Path("results/.checkpoints").glob("*/*")] == ["state"]

    assert not run_models(path, folds=0, timeout=60).failures
    assert not list(Path("results/.checkpoints").iterdir())
    assert not Path("no-directory").exists()
    learnbench.verify(min(read_record_files()))
    assert Path("no-directory").exists()


@pytest.mark.parametrize("timeout", ["0", "-1", "nan"])
def test_invalid_timeout_is_rejected(invoke_cli, timeout):
    result = invoke_cli("study", "ablation", f"--timeout={timeout}")
    assert result.returncode == 2
    assert "positive number of seconds" in result.stderr


def test_killed_neural_job_resumes_with_the_same_result(disable_mlflow):
    Path("interrupted.py").write_text(
        "import os\nfrom dataclasses import replace\nfrom pathlib import Path\n"
        "from learnbench.baselines import dkt\n"
        "class Interrupted(dkt.DKT):\n"
        "    def fit(self, train, valid):\n"
        "        def report(text):\n"
        "            if Path('kill').exists() and text == 'epoch 1':\n"
        "                os.kill(os.getpid(), 9)\n"
        "            with open('messages', 'a') as file: print(text, file=file)\n"
        "        self.context = replace(self.context, report=report)\n"
        "        super().fit(train, valid)\n"
    )
    options = {"folds": 0, "settings": {"max_epochs": 3}}
    (expected,) = run_models("interrupted.py", results="uninterrupted", **options).records
    Path("kill").touch()
    assert "SIGKILL" in run_models("interrupted.py", **options).failures[0].cause
    Path("kill").unlink()
    Path("messages").unlink()
    (resumed,) = run_models("interrupted.py", **options).records
    assert Path("messages").read_text().startswith("resumed after epoch 1\nepoch 2\n")
    assert (resumed.status, resumed.metrics) == ("ok", expected.metrics)


def test_concurrent_runs_execute_and_log_each_job_exactly_once(write_model_file):
    model_path = write_model_file("custom", fit=f"{LOG_FOLD}; time.sleep(0.5)")
    command = [*RUN_COMMAND, "--model", model_path, "--format", "json"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    assert [json.loads(process.communicate()[0])[0]["folds"] for process in processes] == [5, 5]
    assert sorted(read_fitted_folds()) == list("01234")
    assert len(read_record_files()) == len(list_mlflow_runs()) == 5
