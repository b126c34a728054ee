"""`--ray`, on a real single-node cluster bound to the loopback interface."""

import json
import os
import secrets
import sys
import tempfile
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest

from learnbench.benchmark.records.store import RecordStore
from tests.helpers import find_free_port, wait_until

pytest.importorskip("ray", reason="needs the ray extra")
pytest.importorskip("grpc", reason="needs the ray extra")
LOOPBACK_ENVIRONMENT = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}


@pytest.fixture
def cluster_addresses(monkeypatch):
    """Yield the addresses for a node and for a client. The node declares a nonexistent GPU."""
    for name, value in LOOPBACK_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "99")
    port, client_port = find_free_port(), find_free_port()
    # tmp_path is too long for the paths of Ray's Unix sockets.
    with tempfile.TemporaryDirectory() as home:
        # Without this file, Ray queries the cloud providers' metadata services at start-up,
        # even with usage statistics disabled.
        Path(home, "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
        command = [
            *(Path(sys.executable).with_name("ray"), "start", "--head", "--block"),
            *(f"--port={port}", "--node-ip-address=127.0.0.1", f"--temp-dir={home}"),
            *("--num-cpus=2", "--num-gpus=1", "--object-store-memory=100000000"),
            *("--include-dashboard=false", "--disable-usage-stats"),
            f"--ray-client-server-port={client_port}",
        ]
        environment = os.environ | {"HOME": home, "LEARNBENCH_HOME": home, "PYTHONUNBUFFERED": "1"}
        log_path = Path("ray.log")
        with log_path.open("w") as log_file:
            head_process = psutil.Popen(
                command, cwd=home, env=environment, stdout=log_file, stderr=log_file
            )
        try:
            wait_until(
                lambda: (
                    "Ray runtime started" in log_path.read_text() or head_process.poll() is not None
                )
            )
            assert head_process.poll() is None, log_path.read_text()
            yield f"127.0.0.1:{port}", f"ray://127.0.0.1:{client_port}"
        finally:
            process_tree = [head_process, *head_process.children(recursive=True)]
            head_process.terminate()
            _, alive_processes = psutil.wait_procs(process_tree, timeout=10)
            for process in alive_processes:
                process.kill()


def test_cluster_reproduces_local_records_retries_a_killed_worker_and_applies_the_timeout(
    cluster_addresses, run_cli, invoke_cli, write_model_file
):
    node_address, client_address = cluster_addresses
    Path("_rate.py").write_text("RATE = 0.7")
    marker_path = Path("killed").absolute()
    kill_once = (
        f"marker = Path({str(marker_path)!r})\n"
        "checkpoint = self.context.checkpoint_directory / 'state'\n"
        "if 'remote' in checkpoint.parts and not checkpoint.exists():\n"
        "    checkpoint.touch()\n    marker.write_text(__file__)\n    os.kill(os.getpid(), 9)"
    )
    predict_body = "import _rate\nreturn np.full(len(log), _rate.RATE)"
    path = write_model_file("custom", predict_body, kill_once)
    arguments = ["run", "kt", "--model=dkt", f"--model={path}", "--fold=1", "--set=max_epochs=2"]
    assert invoke_cli(*arguments, "--results=local", "--device=cpu").returncode == 0
    result = run_cli(*arguments, "--results=remote", "--format=json", "--ray", client_address)
    assert (result.returncode, len(json.loads(result.stdout or "[]"))) == (0, 2), result.stderr
    assert "Ray node 127.0.0.1 has no usable GPU" in result.stderr

    assert marker_path.read_text() != str(path)  # the worker ran a copy of the file
    local_scores, remote_scores = (
        [(record.job, record.metrics, record.paired) for record in store.load_records("kt")]
        for store in (RecordStore(Path("local")), RecordStore(Path("remote")))
    )
    assert local_scores == remote_scores
    assert len(list(Path("remote").rglob("*.parquet"))) == 2
    assert not list(Path("remote/.checkpoints").iterdir())

    result = run_cli(*arguments, "--device=cpu", "--timeout=0.001", "--ray", node_address)
    assert result.returncode == 1
    assert "2 of 2 jobs failed" in result.stderr
    assert "exceeded the timeout" in result.stderr


def test_aborted_connection_is_retried_and_reported_on_one_line(invoke_cli, monkeypatch):
    connect = Mock(side_effect=ConnectionAbortedError("Traceback:\nRuntimeError: server failed\n"))
    monkeypatch.setattr("ray.init", connect)
    result = invoke_cli("run", "kt", "--ray=auto")
    assert (result.returncode, connect.call_count) == (2, 3)
    assert "'auto' (RuntimeError: server failed)" in result.stderr


@pytest.mark.parametrize("address", ["127.0.0.1:{port}", "ray://127.0.0.1:{port}", "local"])
def test_invalid_address_is_rejected(invoke_cli, address):
    result = invoke_cli("run", "kt", "--ray", address.format(port=find_free_port()))
    assert result.returncode == 2
    assert "Could not connect to a Ray cluster" in result.stderr
