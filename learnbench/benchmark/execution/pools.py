"""The worker pool interface, and the pool of local subprocesses."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator

import psutil

from learnbench.benchmark.execution import provenance
from learnbench.benchmark.execution.devices import GPU, GPUProbe
from learnbench.benchmark.execution.processes import SubprocessCall, WorkerDiedError, poll_calls
from learnbench.benchmark.execution.worker import JobRequest, JobResult, execute_job

_MEMORY_BYTES_PER_JOB = 2 * 2**30  # limits the default number of workers


class Pool(ABC):
    """Runs jobs asynchronously, with `thread_count` threads each. The caller assigns `job_id`.

    A job that runs for more than `timeout` seconds is killed, and has a failed result.
    """

    def __init__(self, thread_count: int, timeout: float | None = None) -> None:
        self.thread_count = thread_count
        self.timeout = timeout
        self.gpus: list[GPU] = []  # selected by `plan_jobs`

    @abstractmethod
    def probe_gpus(self, local_probe: GPUProbe) -> GPUProbe:
        """Probe the pool's GPUs, given the probe of this machine."""

    @abstractmethod
    def count_cpu_workers(self) -> int:
        """Count the concurrent jobs that the pool's cores and memory support."""

    @abstractmethod
    def start_job(self, job_id: int, request: JobRequest) -> None: ...

    @abstractmethod
    def poll_results(self, timeout: float) -> Iterator[tuple[int, JobResult]]:
        """Wait up to `timeout` seconds, then yield (job_id, result) for each finished job."""

    def get_status(self, job_id: int) -> str:
        """Return the latest progress message of a running job, or "" if there is none."""
        return ""

    @abstractmethod
    def close(self) -> None:
        """Terminate all running jobs."""


class LocalPool(Pool):
    """Runs each job in a new subprocess on this machine, on the GPU with the fewest jobs."""

    def __init__(self, thread_count: int, timeout: float | None = None) -> None:
        super().__init__(thread_count, timeout)
        self._calls: dict[int, SubprocessCall[JobResult]] = {}
        self._gpu_indices: dict[int, int] = {}  # of the running jobs; unused on the CPU

    def probe_gpus(self, local_probe: GPUProbe) -> GPUProbe:
        return local_probe

    def count_cpu_workers(self) -> int:
        memory_limit = psutil.virtual_memory().total // _MEMORY_BYTES_PER_JOB
        return min(provenance.count_usable_cores() // self.thread_count, memory_limit)

    def start_job(self, job_id: int, request: JobRequest) -> None:
        job_counts = Counter(self._gpu_indices.values())
        gpu_index = min((gpu.index for gpu in self.gpus), key=job_counts.__getitem__, default=0)
        self._calls[job_id] = SubprocessCall(
            execute_job, request, self.thread_count, gpu_index, timeout=self.timeout
        )
        self._gpu_indices[job_id] = gpu_index

    def poll_results(self, timeout: float) -> Iterator[tuple[int, JobResult]]:
        poll_calls(self._calls.values(), timeout)
        finished_ids = [job_id for job_id, call in self._calls.items() if call.is_done]
        for job_id in finished_ids:
            del self._gpu_indices[job_id]
            try:
                result = self._calls.pop(job_id).wait_for_result()
            except WorkerDiedError as error:
                result = JobResult.from_error(error)
            yield job_id, result

    def get_status(self, job_id: int) -> str:
        return self._calls[job_id].status

    def close(self) -> None:
        for call in self._calls.values():
            call.terminate()
