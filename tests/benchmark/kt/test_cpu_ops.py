"""Compare each `cpu_ops` operation with torch's, at sizes that select the optimized path."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from learnbench.benchmark.kt.kit import cpu_ops


def assert_same_output_and_gradients(function, reference, *inputs, tolerance=1e-5):
    inputs = [x.requires_grad_() for x in inputs]
    output, expected = function(*inputs), reference(*inputs)
    direction = torch.randn_like(expected)
    results = [(y, *torch.autograd.grad(y, inputs, direction)) for y in (output, expected)]
    torch.testing.assert_close(*results, atol=tolerance, rtol=tolerance)
    return output


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


@pytest.mark.parametrize(("input_width", "output_width"), [(200, 130), (130, 200), (64, 96)])
def test_linear(input_width, output_width):
    def use_noncontiguous_inputs(linear):
        return lambda x, weight, bias: linear(x.mT, weight[:, :input_width], bias)

    tensors = (
        torch.randn(7, input_width, 111),
        torch.randn(output_width, 2 * input_width),
        torch.randn(output_width),
    )
    output = assert_same_output_and_gradients(
        *map(use_noncontiguous_inputs, (cpu_ops.linear, F.linear)), *tensors, tolerance=5e-4
    )
    assert torch.backends.mkldnn.is_available() == (
        "_Linear" in output.grad_fn.next_functions[0][0].name()
    )


def test_tanh():
    output = assert_same_output_and_gradients(cpu_ops.tanh, torch.tanh, 5 * torch.randn(20_000))
    assert "_Tanh" in output.grad_fn.name()


def test_gru_cell():
    cell, reference = cpu_ops.GRUCell(24, 32), nn.GRUCell(24, 32)
    reference.load_state_dict(cell.state_dict())
    assert_same_output_and_gradients(cell, reference, torch.randn(500, 24), torch.randn(500, 32))


def test_dropout_zeroes_elements_independently_at_rate_p_and_preserves_the_mean():
    layer, x = cpu_ops.Dropout(0.2), torch.ones(100_001, 4, requires_grad=True)
    y = layer(x)
    assert y.unique().tolist() == [0, 1.25]
    assert (y == 0).double().mean(dim=0).tolist() == pytest.approx([0.2] * 4, abs=0.005)
    assert (y[:, :2] == 0).all(dim=1).double().mean() == pytest.approx(0.04, abs=0.003)
    assert torch.equal(torch.autograd.grad(y.sum(), x)[0], y)
    assert torch.equal(layer.eval()(x), x)
