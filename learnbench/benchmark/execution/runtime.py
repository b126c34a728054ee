"""Per-process runtime settings: seeds, threads, the allocator and the device."""

import ctypes
import os
import random
import resource
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from learnbench.benchmark.errors import check_count
from learnbench.benchmark.pretrained import onednn

# Parameters of glibc's mallopt, from malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


def configure_runtime(seed: int, thread_count: int) -> None:
    """Seed Python, NumPy and torch with `seed`, and limit BLAS and torch to `thread_count`."""
    import torch
    from threadpoolctl import threadpool_limits

    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = str(thread_count)  # for libraries that are imported later
    onednn.limit_primitive_cache()
    threadpool_limits(thread_count)
    torch.set_num_threads(thread_count)
    torch.set_flush_denormal(True)
    _configure_allocator()
    _seed_global_generators(seed)


@contextmanager
def override_runtime(seed: int, thread_count: int) -> Iterator[None]:
    """Apply the seed and arithmetic settings of `configure_runtime` for the duration of a block.

    Public functions use this in the caller's process, whose settings are restored afterwards.
    """
    import numpy as np
    import torch
    from threadpoolctl import threadpool_limits

    check_count("threads", thread_count)
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    previous_thread_count = torch.get_num_threads()
    was_flushing_denormals = sys.float_info.min / 2 == 0  # torch has no getter
    with threadpool_limits(thread_count), torch.random.fork_rng(devices=[]):
        try:
            torch.set_num_threads(thread_count)
            torch.set_flush_denormal(True)
            _seed_global_generators(seed)
            yield
        finally:
            torch.set_num_threads(previous_thread_count)
            torch.set_flush_denormal(was_flushing_denormals)
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002


def _seed_global_generators(seed: int) -> None:
    import numpy as np
    import torch

    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002 - a submitted model may use the global generator
    torch.manual_seed(seed)


def _configure_allocator() -> None:
    """Make glibc retain large freed blocks, which avoids page faults in every training step."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_TRIM_THRESHOLD, 2**30)
        mallopt(_M_MMAP_THRESHOLD, 2**25)


def get_peak_memory_mb() -> float:
    """Return the peak resident set size of this process, in MiB."""
    max_rss = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return max_rss / (2**20 if sys.platform == "darwin" else 2**10)


def select_gpu(gpu_index: int) -> str:
    """Set the current CUDA device, enable deterministic algorithms and return the device name."""
    import torch

    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.cuda.set_device(gpu_index)
    torch.use_deterministic_algorithms(True, warn_only=True)
    torch.backends.cudnn.allow_tf32 = False  # TF32 rounding exceeds the leak audit's tolerance
    return torch.cuda.get_device_name()
