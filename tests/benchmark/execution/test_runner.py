"""Reproducibility, caching and process isolation of `learnbench.run`."""

import subprocess
import sys
from pathlib import Path

import pytest

import learnbench
from tests.benchmark.run_helpers import LOG_FOLD, read_fitted_folds, run_models

pytestmark = pytest.mark.usefixtures("disable_mlflow")


def test_repeated_job_gives_identical_metrics():
    first, second = (
        run_models("dkt", folds=1, settings={"max_epochs": 2}, results=directory).records[0]
        for directory in ("first", "second")
    )
    assert first.finished != second.finished
    assert (first.metrics, first.paired) == (second.metrics, second.paired)


def test_rerun_skips_finished_jobs_until_the_model_or_its_helper_is_edited(write_model_file):
    helper_path = Path("_rate.py")
    helper_path.write_text("RATE = 0.6")
    predict_body = "from _rate import RATE\nreturn np.full(len(log), RATE)"
    model_path = write_model_file("custom", predict_body, LOG_FOLD)

    def compute_log_loss():
        return run_models(model_path, folds=0).records[0].metrics["log_loss"]

    original_loss = compute_log_loss()
    assert (compute_log_loss(), read_fitted_folds()) == (original_loss, "0")
    helper_path.write_text("RATE = 0.9")
    assert learnbench.table("kt")[0].rows[0].is_stale
    edited_helper_loss = compute_log_loss()
    write_model_file("custom", predict_body + " / 3", LOG_FOLD)
    assert len({original_loss, edited_helper_loss, compute_log_loss()}) == 3
    helper_path.write_text("RATE = 0.6")
    write_model_file("custom", predict_body, LOG_FOLD)
    assert learnbench.table("kt")[0].to_dicts()[0]["log_loss"] == original_loss


def test_record_of_a_killed_worker_has_the_elapsed_time(write_model_file):
    path = write_model_file("killed", fit="time.sleep(0.1); os.kill(os.getpid(), 9)")
    (record,) = run_models(path, folds=0).failures
    assert record.seconds >= 0.1


def test_skipped_job_is_not_a_failure(write_model_file):
    assert not run_models(write_model_file("skips", fit="raise Skip('no')"), folds=0).failures


def test_failed_job_is_retried_by_the_next_run(write_model_file):
    path = write_model_file("flaky", fit="Path('ready').read_text()")
    assert run_models(path, folds=0).failures
    Path("ready").touch()
    assert not run_models(path, folds=0).failures


def test_peak_memory_is_measured_per_job(write_model_file):
    paths = write_model_file("large", fit="np.ones(50_000_000)"), write_model_file("small")
    large, small = run_models(*paths, folds=0, workers=1).records
    assert large.costs["peak_memory_mb"] - small.costs["peak_memory_mb"] > 300


def test_replacing_a_dataset_fails_pending_jobs_and_supersedes_records(write_model_file):
    for file_name, period in {"a.csv": 2, "b.csv": 3}.items():
        rows = [
            f"{student},{question},{int(question % period == 0)}"
            for student in range(10)
            for question in range(4)
        ]
        Path(file_name).write_text("\n".join(["student,question,correct", *rows]))
    learnbench.import_log("a.csv", "course")
    learnbench.import_log("b.csv", "other")
    replace_dataset = "os.replace('home/data/kt/other.npz', 'home/data/kt/course.npz')"
    path = write_model_file("replaces", fit=replace_dataset)
    first, second = run_models(path, datasets="course", folds=[0, 1], workers=1).records
    assert (first.status, second.status) == ("ok", "failed")
    assert "was replaced during the run" in second.cause
    assert learnbench.table("kt")[0].is_superseded
    learnbench.import_log("a.csv", "course", replace=True)
    assert not learnbench.table("kt")[0].is_superseded


def test_script_needs_no_main_guard_and_model_output_goes_to_stderr(write_model_file):
    write_model_file("prints", fit="print('printed by fit')")
    Path("script.py").write_text(
        "import learnbench\n"
        "from learnbench.benchmark.records.tracking import MLflowTracker\n"
        "MLflowTracker.submit_records = lambda *_: None\n"
        "print(learnbench.run('kt', models='prints.py', folds=0).tables[0].to_dicts()[0]['auc'])"
    )
    process = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert (process.returncode, process.stdout) == (0, "0.5\n")
    assert "printed by fit" in process.stderr
