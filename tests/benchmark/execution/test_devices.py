"""GPU selection and sharing, with fakes in place of CUDA."""

from pathlib import Path
from unittest.mock import Mock

import pytest
import torch

import learnbench
from learnbench.benchmark.execution import pools, worker
from learnbench.benchmark.execution.checkpoints import update_jobs_per_gpu
from learnbench.benchmark.execution.devices import GPU, GPUProbe, resolve_device

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12040). Please update"
OLD_GPU = "CUDA error: no kernel image is available for execution on the device\nSearch for"
GIB = 2**30


def install_fake_gpus(monkeypatch, *errors):
    """Give torch one GPU per item of `errors`: the message that its kernels raise, or None."""

    def create_ones(size, device):
        if message := errors[torch.device(device).index]:
            raise RuntimeError(message)
        return torch.tensor(1)

    monkeypatch.setattr(torch, "ones", create_ones)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(errors))
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (GIB, GIB))
    monkeypatch.setattr(torch.cuda, "set_device", Mock())


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (OLD_DRIVER, r"too old \(found version 12040\)\). Install an NVIDIA driver"),
        (OLD_GPU, "no kernel image .* compute capability"),
        ("CUDA error: out of memory", "Stop the other processes"),
    ],
)
def test_unusable_gpu_is_skipped_by_auto_and_explained_for_cuda(
    monkeypatch, caplog, error, expected
):
    install_fake_gpus(monkeypatch, error)
    assert (resolve_device("cpu"), caplog.text) == ("cpu", "")
    assert resolve_device("auto") == "cpu"
    assert "Using the CPU" in caplog.text
    with pytest.raises(learnbench.LearnbenchError, match=f"{expected}.*--device cpu"):
        resolve_device("cuda")


def test_auto_selects_the_first_usable_gpu(monkeypatch):
    install_fake_gpus(monkeypatch, OLD_GPU, None, None)
    assert resolve_device("auto") == "cuda"
    torch.cuda.set_device.assert_called_once_with(1)


def test_machine_without_a_gpu_gets_no_warning(monkeypatch, caplog):
    install_fake_gpus(monkeypatch)
    assert (resolve_device("auto"), caplog.text) == ("cpu", "")
    with pytest.raises(learnbench.LearnbenchError, match="no CUDA device"):
        resolve_device("cuda")


@pytest.fixture
def run_on_fake_gpus(monkeypatch, disable_mlflow):
    """Return a function that runs jobs in this process, and lists (fold, GPU index, sharing)."""

    def run_jobs(model, free_gib_by_index, core_count=16, **options):
        started_jobs = []

        def create_call(function, request, thread_count, gpu_index, timeout):
            started_jobs.append((request.job.fold, gpu_index, request.jobs_per_gpu))
            result = function(lambda _: None, request, thread_count, gpu_index)
            return Mock(is_done=True, status="", wait_for_result=lambda: result)

        probe = GPUProbe([GPU(index, size * GIB) for index, size in free_gib_by_index.items()])
        monkeypatch.setattr(pools.LocalPool, "probe_gpus", lambda *_: probe)
        monkeypatch.setattr(pools.LocalPool, "count_cpu_workers", lambda _: core_count)
        monkeypatch.setattr(pools, "SubprocessCall", create_call)
        monkeypatch.setattr(pools, "poll_calls", Mock())
        monkeypatch.setattr(worker, "select_gpu", lambda _: "Fake GPU")
        monkeypatch.setattr(worker, "configure_runtime", Mock())
        monkeypatch.setattr(torch.cuda, "max_memory_allocated", lambda: 0)
        monkeypatch.setattr(torch.cuda, "synchronize", Mock())
        return learnbench.run("kt", models=model, quiet=True, **options), started_jobs

    return run_jobs


@pytest.mark.parametrize(
    ("free_gib_by_index", "options", "expected_indices", "jobs_per_gpu"),
    [
        ({1: 80, 3: 80}, {}, [1, 3, 1, 3], 2),
        ({0: 13}, {}, [0] * 4, 2),
        ({0: 80}, {"core_count": 3}, [0] * 4, 3),
        ({0: 80}, {"workers": 1}, [0] * 4, 1),
    ],
)
def test_jobs_share_gpus_as_memory_and_cores_allow_and_then_have_no_timings(
    run_on_fake_gpus, write_model_file, free_gib_by_index, options, expected_indices, jobs_per_gpu
):
    path = write_model_file("custom")
    result, started_jobs = run_on_fake_gpus(path, free_gib_by_index, folds=range(4), **options)
    assert [gpu_index for _, gpu_index, _ in started_jobs] == expected_indices
    assert {record.hardware["jobs_per_gpu"] for record in result.records} == {jobs_per_gpu}
    (row,) = result.tables[0].to_dicts()
    is_shared = jobs_per_gpu > 1
    assert (row["inference_attempts_per_s"] is None) == is_shared
    assert any("shared a GPU" in note for note in row["notes"]) == is_shared


def test_out_of_memory_job_is_retried_alone_once(run_on_fake_gpus, write_model_file):
    fit_body = (
        "import torch\nfold = self.context.seed\n"
        "if fold == 2: raise ValueError('another error')\n"
        "if fold == 1 or not Path('retried').exists():\n"
        "    Path('retried').touch()\n"
        "    raise torch.OutOfMemoryError('CUDA out of memory')"
    )
    path = write_model_file("custom", fit=fit_body)
    result, started_jobs = run_on_fake_gpus(path, {0: 80}, folds=[0, 1, 2])
    assert started_jobs == [(0, 0, 3), (1, 0, 3), (2, 0, 3), (0, 0, 1), (1, 0, 1)]
    outcomes = [(record.job.fold, record.status, record.shared_gpu) for record in result.records]
    assert outcomes == [(2, "failed", True), (0, "ok", False), (1, "failed", False)]


def test_job_that_resumes_from_a_shared_gpu_stays_marked_as_shared():
    assert update_jobs_per_gpu(Path(), 3) == 3
    Path("epoch.pt").touch()
    assert update_jobs_per_gpu(Path(), 1) == 3
