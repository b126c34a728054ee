from learnbench.benchmark.execution import progress
from tests.benchmark.run_helpers import run_models
from tests.helpers import wait_until


def test_status_line_repeats_in_a_file_while_nothing_is_reported(monkeypatch, capsys):
    monkeypatch.setattr(progress, "HEARTBEAT_SECONDS", 0.01)
    with progress.show_status_line() as report:
        report("epoch 3")
        for _ in range(2):
            wait_until(lambda: "epoch 3 (" in capsys.readouterr().err)


def test_run_logs_its_running_jobs_to_a_file(monkeypatch, capsys, write_model_file, disable_mlflow):
    monkeypatch.setattr(progress, "HEARTBEAT_SECONDS", 0)
    run_models(
        write_model_file("custom", fit="self.context.report('epoch 3')"), folds=0, quiet=False
    )
    assert "custom fold 0 epoch 3 (0:" in capsys.readouterr().err
