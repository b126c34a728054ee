"""A linear layer that a recurrence applies at every step of a window."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

_MIN_DEFERRED_WIDTH = 128  # a narrower weight's gradient fits in the cache, and gains nothing


class RecurrentLinear:
    """Computes `x @ weight.T + addend`. Create one for each forward pass.

    Autograd forms a full weight gradient at each step and sums them, which is bound by memory
    traffic. This class keeps each step's input and output gradient, and forms the weight gradient
    once, as one matrix product.
    """

    def __init__(self, weight: Tensor) -> None:
        self._weight = weight
        self._step_terms: list[tuple[Tensor, Tensor]] = []
        is_trained = weight.requires_grad and torch.is_grad_enabled()
        self.defers_gradient = is_trained and min(weight.shape) >= _MIN_DEFERRED_WIDTH
        if self.defers_gradient:
            self._token = _FormWeightGradient.apply(weight, self._step_terms)

    def __call__(self, x: Tensor, addend: Tensor | None = None) -> Tensor:
        """`addend` is a bias, or any tensor that broadcasts to the output."""
        if not self.defers_gradient:
            if addend is None or addend.dim() == 1:
                return F.linear(x, self._weight, addend)
            return torch.addmm(addend, x, self._weight.T)
        product = _ApplyStep.apply(
            x.flatten(0, -2), self._token, self._weight.detach(), self._step_terms
        )
        product = product.view(*x.shape[:-1], -1)
        return product if addend is None else product + addend


class _FormWeightGradient(torch.autograd.Function):
    """Returns an empty token. Every step depends on it, so its backward pass runs last."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, step_terms: list[tuple[Tensor, Tensor]]) -> Tensor:
        ctx.step_terms = step_terms
        ctx.set_materialize_grads(False)
        return weight.new_empty(0)

    @staticmethod
    def backward(ctx: Any, _: Tensor | None) -> tuple[Tensor, None]:
        gradients, inputs = (torch.cat(terms) for terms in zip(*ctx.step_terms, strict=True))
        ctx.step_terms.clear()
        return gradients.T @ inputs, None


class _ApplyStep(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, _token: Tensor, weight: Tensor, step_terms: list[tuple[Tensor, Tensor]]
    ) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.step_terms = step_terms
        return x @ weight.T

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        ctx.step_terms.append((gradient, x.detach()))
        return gradient @ weight if ctx.needs_input_grad[0] else None, None, None, None
