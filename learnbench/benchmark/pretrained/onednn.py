"""Settings for oneDNN, torch's alternative to MKL for CPU arithmetic."""

from __future__ import annotations

import os
from functools import partial
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor, nn


def limit_primitive_cache() -> None:
    """Limit oneDNN's cache of compiled kernels, one per input shape, which can reach 1 GB."""
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "32")


def prepare_for_inference(network: nn.Module, device: str) -> Any:
    """Move `network` to `device` in evaluation mode.

    On a CPU, linear layers run through oneDNN, because MKL is half as fast on AMD processors.
    """
    import torch

    def apply_linear(layer: nn.Linear, inputs: Tensor) -> Tensor:
        return torch.nn.functional.linear(inputs.to_mkldnn(), layer.weight, layer.bias).to_dense()

    if device == "cpu" and torch.backends.mkldnn.is_available():
        limit_primitive_cache()
        for layer in network.modules():
            if type(layer) is torch.nn.Linear:
                layer.forward = partial(apply_linear, layer)  # type: ignore[method-assign]
    return network.to(device).eval()
