"""Run jobs on an existing Ray cluster. Nodes need learnbench, but no shared filesystem."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.execution.devices import GPUProbe, probe_gpus
from learnbench.benchmark.execution.pools import Pool
from learnbench.benchmark.execution.processes import (
    SubprocessCall,
    WorkerDiedError,
    WorkerTimeoutError,
)
from learnbench.benchmark.execution.worker import JobRequest, JobResult, execute_job
from learnbench.benchmark.job import Outcome
from learnbench.benchmark.registry.discovery import ModelFile, get_package_directory
from learnbench.benchmark.source_hash import read_user_sources

_MAX_RETRIES = 2  # of a connection, and of a job whose worker or node dies
_GPU_RESOLUTION = 10_000  # Ray allocates a GPU in units of 1/10,000


class RayPool(Pool):
    """Runs each job as a Ray task on the cluster at `address`."""

    def __init__(self, thread_count: int, timeout: float | None, address: str) -> None:
        super().__init__(thread_count, timeout)
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            import ray
        except ImportError:
            raise LearnbenchError(
                '--ray needs Ray. Install learnbench with its extra: pip install ".[ray]"'
            ) from None
        self._ray: Any = ray
        self._job_ids: dict[Any, int] = {}  # by the ObjectRef of each pending result
        self._dataset_references: dict[Path, Any] = {}
        self._owns_connection = not ray.is_initialized()
        if self._owns_connection:
            try:
                _check_connection(address)
                self._connect(address)
            except (
                ImportError,
                OSError,
                ValueError,
                RuntimeError,
                ray.exceptions.RayError,
            ) as error:
                cause = str(error).strip().rpartition("\n")[2]  # omits the traceback of the server
                raise LearnbenchError(
                    f"Could not connect to a Ray cluster at {address!r} ({cause}). Start one with "
                    "`ray start --head`. On a node, pass --ray HOST:PORT or --ray auto. On another "
                    "machine, pass --ray ray://HOST:10001."
                ) from None
        max_cpu_count = max(node["Resources"].get("CPU", 0) for node in ray.nodes())
        if 0 < max_cpu_count < thread_count:
            self.close()
            raise LearnbenchError(
                f"No node has {thread_count} CPUs. Pass --threads {max_cpu_count:.0f}."
            )

    def _connect(self, address: str) -> None:
        """Retry an aborted connection: a ray:// client's server process can die at start-up."""
        connect = partial(self._ray.init, address, logging_level=logging.ERROR, log_to_driver=False)
        for _ in range(_MAX_RETRIES):  # https://github.com/ray-project/ray/issues/63202
            with suppress(ConnectionAbortedError):
                connect()
                return
        connect()

    def probe_gpus(self, local_probe: GPUProbe) -> GPUProbe:
        """Probe one GPU of each node. Ray assigns the GPUs, so all must be usable for any to be."""
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        nodes = [node for node in self._ray.nodes() if node["Alive"] and "GPU" in node["Resources"]]
        references = [
            self._ray.remote(
                num_cpus=0,
                num_gpus=1 / _GPU_RESOLUTION,
                max_calls=1,
                scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False),
            )(probe_gpus).remote()
            for node in nodes
        ]
        gpus, errors = [], []
        for node, reference in zip(nodes, references, strict=True):
            try:
                probe = self._ray.get(reference)
            except self._ray.exceptions.RayError as error:
                probe = GPUProbe(errors=[_describe_ray_error(error)])
            gpus += probe.gpus * int(node["Resources"]["GPU"])
            if not probe.gpus:
                cause = " ".join(probe.errors) or "torch finds no GPU. Install its CUDA build."
                errors.append(f"Ray node {node['NodeManagerAddress']} has no usable GPU: {cause}")
        return GPUProbe([] if errors else gpus, errors)

    def count_cpu_workers(self) -> int:
        return int(self._ray.cluster_resources().get("CPU", 0)) // self.thread_count

    def start_job(self, job_id: int, request: JobRequest) -> None:
        model_file, data_path = request.model_file, request.data_path
        if data_path not in self._dataset_references:
            self._dataset_references[data_path] = self._ray.put(data_path.read_bytes())
        gpu_share = _GPU_RESOLUTION // request.jobs_per_gpu / _GPU_RESOLUTION
        remote_function = self._ray.remote(
            num_cpus=self.thread_count,
            num_gpus=gpu_share if request.job.device == "cuda" else 0,
            max_calls=1,  # one process per job
            max_retries=_MAX_RETRIES,
            retry_exceptions=[WorkerDiedError],
        )(_execute_remote_job)
        sources = {} if model_file.package else read_user_sources(model_file.path)
        reference = remote_function.remote(
            request, sources, self._dataset_references[data_path], self.thread_count, self.timeout
        )
        self._job_ids[reference] = job_id

    def poll_results(self, timeout: float) -> Iterator[tuple[int, JobResult]]:
        ready_references, _ = self._ray.wait(list(self._job_ids), timeout=timeout)
        for reference in ready_references:
            try:
                result = self._ray.get(reference)
            except self._ray.exceptions.RayError as error:
                cause = _describe_ray_error(error)
                result = JobResult(Outcome(status="failed", cause=cause, traceback=str(error)))
            yield self._job_ids.pop(reference), result

    def close(self) -> None:
        for reference in self._job_ids:
            self._ray.cancel(reference, force=True)
        if self._owns_connection:
            self._ray.shutdown()


def _describe_ray_error(error: Exception) -> str:
    if isinstance(cause := getattr(error, "cause", None), WorkerDiedError):
        return str(cause)
    return (
        f"Ray could not finish the task ({type(error).__name__}). Check that the nodes have "
        "enough memory and the same learnbench version."
    )


def _check_connection(address: str) -> None:
    """Raise unless `address` is "auto" or accepts a TCP connection.

    `ray.init` retries an unreachable address for minutes, and starts a new cluster for "local".
    """
    if address != "auto":
        url = urlsplit(address if "://" in address else f"//{address}")
        if url.port is None:
            raise ValueError("the address has no port")
        socket.create_connection((url.hostname, url.port), timeout=10).close()


def _execute_remote_job(
    request: JobRequest,
    sources: dict[Path, bytes],
    dataset_content: bytes,
    thread_count: int,
    timeout: float | None,
) -> JobResult:
    """On a node, write `sources` and `dataset_content` to a temporary directory and run the job.

    The job runs in a subprocess, so `timeout` works as it does locally and excludes Ray's queue.
    """
    model_file = request.model_file
    if request.checkpoint_directory and not os.access(request.checkpoint_directory, os.W_OK):
        request = replace(request, checkpoint_directory=None)  # the node has another filesystem
    with TemporaryDirectory() as directory:

        def get_node_path(driver_path: Path) -> Path:
            return Path(directory).resolve().joinpath("model", *driver_path.parts[1:])

        for driver_path, source in sources.items():
            node_path = get_node_path(driver_path)
            node_path.parent.mkdir(parents=True, exist_ok=True)
            node_path.write_bytes(source)
        if model_file.package:
            model_path = get_package_directory(model_file.package) / model_file.path.name
        else:
            model_path = get_node_path(model_file.path)
        data_path = Path(directory, "dataset")
        data_path.write_bytes(dataset_content)
        request = replace(
            request, model_file=ModelFile(model_path, model_file.package), data_path=data_path
        )
        call = SubprocessCall(
            execute_job, request, thread_count, use_forkserver=False, timeout=timeout
        )
        try:
            return call.wait_for_result()
        except WorkerTimeoutError as error:  # Ray retries every other WorkerDiedError
            return JobResult.from_error(error, seconds=timeout or 0)
