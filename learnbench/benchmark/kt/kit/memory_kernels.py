"""Compiled CPU kernels for the reads of a key-value memory whose writes are known in advance.

Each slot's recurrence is independent of the other slots, so a kernel runs one slot through all
steps while its values stay in the cache. The backward pass recomputes the values.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor


def scan_reads(initial: Tensor, weights: Tensor, erase: Tensor, add: Tensor) -> Tensor:
    """Return (rows, steps, d), each step's read of the memory before its own write.

    `initial` is (slots, d), `weights` (rows, steps, slots), `erase` and `add` (rows, steps, d).
    """
    return _ScanReads.apply(initial, weights, erase, add)


class _ScanReads(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, initial: Tensor, weights: Tensor, erase: Tensor, add: Tensor) -> Tensor:
        ctx.save_for_backward(initial, weights, erase, add)
        reads = erase.new_zeros(erase.shape)
        _run_over_rows(_compute_reads, initial, weights, erase, add, reads)
        return reads

    @staticmethod
    def backward(ctx: Any, d_reads: Tensor) -> tuple[Tensor, ...]:
        initial, *inputs = ctx.saved_tensors
        d_initial = initial.new_zeros(len(d_reads), *initial.shape)
        gradients = [tensor.new_zeros(tensor.shape) for tensor in inputs]
        _run_over_rows(_compute_gradients, initial, *inputs, d_reads, d_initial, *gradients)
        return d_initial.sum(dim=0), *gradients


def _run_over_rows(kernel: Callable[..., None], initial: Tensor, *row_tensors: Tensor) -> None:
    """Call `kernel` once per row of `row_tensors`, on as many threads as torch uses."""
    shared, *arrays = (tensor.detach().contiguous().numpy() for tensor in (initial, *row_tensors))

    def run_rows(rows: Any) -> None:
        for row in rows:
            kernel(shared, *(array[row] for array in arrays))

    own_rows, *other_rows = np.array_split(np.arange(len(arrays[0])), torch.get_num_threads())
    with ThreadPoolExecutor(max(1, len(other_rows))) as pool:
        results = pool.map(run_rows, other_rows)
        run_rows(own_rows)
        list(results)  # raises any thread's exception


@njit(cache=True, fastmath=True, nogil=True)
def _compute_reads(initial: Any, weights: Any, erase: Any, add: Any, reads: Any) -> None:
    for slot in range(len(initial)):
        values = initial[slot].copy()
        for step in range(len(weights)):
            weight = weights[step, slot]
            for unit in range(len(values)):
                value = values[unit]
                reads[step, unit] += weight * value
                values[unit] = value + weight * (add[step, unit] - value * erase[step, unit])


@njit(cache=True, fastmath=True, nogil=True)
def _compute_gradients(
    initial: Any,
    weights: Any,
    erase: Any,
    add: Any,
    d_reads: Any,
    d_initial: Any,
    d_weights: Any,
    d_erase: Any,
    d_add: Any,
) -> None:
    step_count, width = erase.shape
    values = np.empty_like(erase)  # one slot's values before each step
    for slot in range(len(initial)):
        values[0] = initial[slot]
        for step in range(step_count - 1):
            weight, before, after = weights[step, slot], values[step], values[step + 1]
            for unit in range(width):
                after[unit] = before[unit] + weight * (
                    add[step, unit] - before[unit] * erase[step, unit]
                )
        d_values = d_initial[slot]
        for step in range(step_count - 1, -1, -1):
            weight, d_weight = weights[step, slot], d_weights[step, slot]
            for unit in range(width):
                value, d_value, d_read = values[step, unit], d_values[unit], d_reads[step, unit]
                d_weight += d_value * (add[step, unit] - value * erase[step, unit]) + d_read * value
                d_add[step, unit] += weight * d_value
                d_erase[step, unit] -= weight * d_value * value
                d_values[unit] = d_value + weight * (d_read - d_value * erase[step, unit])
            d_weights[step, slot] = d_weight
