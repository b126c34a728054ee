"""Drop-in replacements for torch operations that are slow on a CPU.

GPU tensors use torch's implementations. docs/speed.md has the measurements.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_MIN_ONEDNN_MULTIPLY_ADDS = 4_000_000  # below this, oneDNN's setup time exceeds the speedup
_MIN_FAST_TANH_ELEMENTS = 8_192  # below this, one tanh call is faster than four cheap passes


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Compute `F.linear`, with oneDNN for large inputs: MKL runs at half speed on AMD CPUs."""
    if (
        x.numel() * len(weight) >= _MIN_ONEDNN_MULTIPLY_ADDS
        and len(weight) >= 16
        and x.is_cpu
        and x.dtype == torch.float32
        and torch.backends.mkldnn.is_available()
        and torch.backends.mkldnn.enabled
    ):
        return _Linear.apply(x.reshape(-1, x.size(-1)), weight, bias).view(*x.shape[:-1], -1)
    return F.linear(x, weight, bias)


def _run_onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if not weight.T.is_contiguous():
        weight = weight.contiguous()
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _run_onednn_linear(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        x_needs_grad, weight_needs_grad, bias_needs_grad = ctx.needs_input_grad
        gradient = gradient.contiguous()
        return (
            _run_onednn_linear(gradient, weight.T) if x_needs_grad else None,
            _compute_weight_gradient(gradient, x) if weight_needs_grad else None,
            gradient.sum(dim=0) if bias_needs_grad else None,
        )


def _compute_weight_gradient(gradient: Tensor, x: Tensor) -> Tensor:
    """Compute `gradient.T @ x`. oneDNN copies a transposed left operand, so use the narrower."""
    if min(gradient.size(1), x.size(1)) < 128 and len(x) > 256:
        return gradient.T @ x  # the copy would cancel oneDNN's speedup
    if gradient.size(1) <= x.size(1):
        return _run_onednn_linear(gradient.T, x.T)
    return _run_onednn_linear(x.T, gradient.T).T


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


def tanh(x: Tensor) -> Tensor:
    """Compute tanh(x) as 2 sigmoid(2x) - 1, since torch's CPU sigmoid is ten times faster."""
    return _Tanh.apply(x) if x.numel() >= _MIN_FAST_TANH_ELEMENTS and x.is_cpu else x.tanh()


class _Tanh(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        y = (x + x).sigmoid_().sub_(0.5).mul_(2)
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return torch.ops.aten.tanh_backward(gradient, *ctx.saved_tensors)


class Dropout(nn.Dropout):
    """Dropout with 16 random bits per element, so `p` is rounded to a multiple of 1/65,536."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p and x.is_cpu):
            return super().forward(x)
        bits = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        samples = bits.view(torch.int16)[: x.numel()].view(x.shape).to(x.dtype)
        return x * samples.ge_(round(self.p * 2**16) - 2**15).mul_(1 / (1 - self.p))


def gru(input_projection: Tensor, state_projection: Tensor, state: Tensor) -> Tensor:
    """Apply the gates of `nn.GRUCell` to `state` (..., d), given both projections (..., 3d)."""
    return _GRU.apply(input_projection, state_projection, state)


class _GRU(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, input_projection: Tensor, state_projection: Tensor, state: Tensor
    ) -> Tensor:
        width = state.size(-1)
        # A sigmoid over contiguous rows is faster than one over the two gates' strided slice.
        gates = (input_projection + state_projection).sigmoid_()
        reset_gate, update_gate = gates[..., :width], gates[..., width:-width]
        state_term = state_projection[..., -width:]
        candidate = tanh(torch.addcmul(input_projection[..., -width:], reset_gate, state_term))
        ctx.save_for_backward(gates, state_term, candidate, state)
        return torch.lerp(candidate, state, update_gate)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        gates, state_term, candidate, state = ctx.saved_tensors
        reset_gate, update_gate, _ = gates.chunk(3, dim=-1)
        d_state = gradient * update_gate
        d_candidate = torch.ops.aten.tanh_backward(gradient - d_state, candidate)
        d_gates = torch.cat(
            [d_candidate * state_term, (state - candidate).mul_(gradient), d_candidate], dim=-1
        )
        d_state_projection = torch.ops.aten.sigmoid_backward(d_gates, gates)
        d_input_projection = d_gates.copy_(d_state_projection)
        width = state.size(-1)
        d_input_projection[..., -width:] = d_candidate
        torch.mul(d_candidate, reset_gate, out=d_state_projection[..., -width:])
        return d_input_projection, d_state_projection, d_state


class GRUCell(nn.GRUCell):
    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        assert hx is not None
        input_projection = linear(input, self.weight_ih, self.bias_ih)
        return gru(input_projection, linear(hx, self.weight_hh, self.bias_hh), hx)
