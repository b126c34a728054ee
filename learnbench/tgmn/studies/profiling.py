"""Count the FLOPs and the memory of torch operations, including those in custom kernels."""

import tracemalloc
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import flop_registry

from learnbench.benchmark.kt.neural import disable_fused_kernels

# Pointwise operations that are not listed cost 1.
_FLOPS_PER_OUTPUT_ELEMENT = {"addcmul": 2, "lerp": 3, "clone": 0, "masked_fill": 0, "where": 0}
_FLOPS_PER_INPUT_ELEMENT = {
    "sum": 1,
    "mean": 1,
    "cumsum": 1,
    "linalg_vector_norm": 2,
    "_softmax": 3,
    "_safe_softmax": 3,
    "_log_softmax": 3,
    "native_batch_norm": 4,
    "native_layer_norm": 7,
}


class _FlopCounter(TorchDispatchMode):
    flop_count = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        output = result[0] if isinstance(result, tuple) else result
        if not (isinstance(output, Tensor) and output.is_floating_point()):
            return result
        name = func.overloadpacket.__name__.rstrip("_")
        if formula := flop_registry.get(getattr(torch.ops.aten, name, None)):
            self.flop_count += formula(*args, **(kwargs or {}), out_val=result)
            if "add" in name:  # torch's formulas omit the bias
                self.flop_count += output.numel()
        elif name in _FLOPS_PER_INPUT_ELEMENT:
            self.flop_count += _FLOPS_PER_INPUT_ELEMENT[name] * args[0].numel()
        elif name.startswith("_embedding_bag"):
            self.flop_count += 2 * args[1].numel() * output.size(-1)
        elif name in ("index_add", "scatter_add"):
            self.flop_count += args[3].numel()
        elif torch.Tag.pointwise in func.tags:
            self.flop_count += _FLOPS_PER_OUTPUT_ELEMENT.get(name, 1) * output.numel()
        return result


def count_flops(function: Callable[[], Any]) -> int:
    """Count the FLOPs of `function`. A multiply-add counts as 2, and an activation as 1."""
    with disable_fused_kernels(), _FlopCounter() as counter:
        function()
    return counter.flop_count


class _MemoryTracker(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.current_bytes = self.peak_bytes = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        # Views and in-place operations return aliases, and allocate nothing.
        if not any(return_schema.alias_info for return_schema in func._schema.returns):
            for output in tree_leaves(result):
                if isinstance(output, Tensor) and output.layout == torch.strided:
                    self._track_storage(output.untyped_storage())
        return result

    def _track_storage(self, storage: Any) -> None:
        if not hasattr(storage, "is_tracked"):
            storage.is_tracked = True
            self.current_bytes += storage.nbytes()
            self.peak_bytes = max(self.peak_bytes, self.current_bytes)
            weakref.finalize(storage, self._release_bytes, storage.nbytes())

    def _release_bytes(self, byte_count: int) -> None:
        self.current_bytes -= byte_count


def measure_peak_tensor_bytes(function: Callable[[], Any]) -> int:
    """Return the peak total size of the live tensors that `function` allocates."""
    with _MemoryTracker() as tracker:
        function()
    return tracker.peak_bytes


def measure_peak_python_bytes(function: Callable[[], Any]) -> int:
    """Return the peak total size of the NumPy arrays and objects that `function` allocates."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
