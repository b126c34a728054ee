"""Find the GPUs that the installed torch can use, and resolve the `device` option."""

import logging
import re
import warnings
from dataclasses import dataclass, field

from learnbench.benchmark.errors import LearnbenchError, check_name
from learnbench.benchmark.job import Outcome

logger = logging.getLogger("learnbench")

DEVICES = ("auto", "cpu", "cuda")

# The CUDA libraries report a failed allocation only in the text of a RuntimeError.
_OUT_OF_MEMORY_PATTERN = re.compile(
    r"out ?of ?memory|ALLOC(ATION)?_FAILED|CU(BLAS|DNN)_STATUS_(NOT_INITIALIZED|INTERNAL_ERROR)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class GPU:
    index: int
    free_memory_bytes: int


@dataclass(frozen=True)
class GPUProbe:
    """The usable GPUs, and the cause and remedy for each GPU that is present but unusable."""

    gpus: list[GPU] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def probe_gpus(*, stop_at_first: bool = False) -> GPUProbe:
    """Run a kernel on each visible GPU, starting with the current one.

    torch also counts GPUs whose driver or architecture it does not support.
    """
    import torch

    probe = GPUProbe()
    current_index = torch.cuda.current_device() if torch.cuda.is_initialized() else 0
    with warnings.catch_warnings(action="ignore"):  # torch's warnings repeat `probe.errors`
        for index in sorted(range(torch.cuda.device_count()), key=lambda i: i != current_index):
            try:
                torch.ones(1, device=f"cuda:{index}").item()
                probe.gpus.append(GPU(index, torch.cuda.mem_get_info(index)[0]))
            except RuntimeError as error:
                probe.errors.append(_describe_probe_error(index, error))
            if stop_at_first and probe.gpus:
                break
    return probe


def _describe_probe_error(index: int, error: RuntimeError) -> str:
    import torch

    cause = re.split(r"\.\s|\n", str(error).strip())[0]
    if _OUT_OF_MEMORY_PATTERN.search(cause):
        remedy = "Stop the other processes on that GPU"
    elif "driver" in cause.lower():
        remedy = (
            f"Install an NVIDIA driver that supports CUDA {torch.version.cuda}, or a torch build "
            "for the CUDA version that nvidia-smi shows"
        )
    else:
        architectures = ", ".join(torch.cuda.get_arch_list())
        remedy = f"Check that this torch build ({architectures}) supports its compute capability"
    return f"torch {torch.__version__} cannot use GPU {index} ({cause}). {remedy}."


def select_gpus(device: str, probe: GPUProbe) -> list[GPU]:
    """Return the GPUs to use for `device`, "auto" or "cuda". An empty list selects the CPU."""
    if device == "cuda" and not probe.gpus:
        explanation = " ".join(probe.errors) or (
            "torch finds no CUDA device. Check nvidia-smi and CUDA_VISIBLE_DEVICES, and that "
            "torch is a CUDA build."
        )
        raise LearnbenchError(f"device is 'cuda', but {explanation} Or pass --device cpu.")
    for error in probe.errors:
        logger.warning("%s Using %s.", error, "another GPU" if probe.gpus else "the CPU")
    return probe.gpus


def resolve_device(device: str) -> str:
    """Resolve `device`, one of `DEVICES`, to "cpu" or "cuda" for this process."""
    import torch

    check_name("device", device, DEVICES)
    if device == "cpu" or not (gpus := select_gpus(device, probe_gpus(stop_at_first=True))):
        return "cpu"
    torch.cuda.set_device(gpus[0].index)
    return "cuda"


def is_out_of_memory(outcome: Outcome) -> bool:
    """Return whether a job failed for lack of GPU or host memory."""
    return outcome.status == "failed" and bool(_OUT_OF_MEMORY_PATTERN.search(outcome.cause))
