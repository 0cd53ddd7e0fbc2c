import math

import pytest
import torch
from support import relative_error

from fetrack_ros.nn.scan.numba_scan import numba_scan
from fetrack_ros.nn.scan.plain import plain_scan

SHAPES = [(1, 1, 16, 1), (2, 37, 48, 16), (3, 20, 21, 4)]


def scan_inputs(batch, tokens, channels, states):
    torch.manual_seed(tokens)
    u, delta = torch.randn(2, batch, tokens, channels)
    B, C = torch.randn(2, batch, tokens, states)
    return [u, 3 * delta, -torch.randn(channels, states).exp(), B, C, torch.randn(channels)]


def with_gradients(scan, inputs, reverse):
    inputs = [tensor.clone().requires_grad_() for tensor in inputs]
    y = scan(*inputs, reverse)
    weights = torch.linspace(-1, 2, y.numel(), device=y.device).reshape(y.shape)
    return y, *torch.autograd.grad((y * weights).sum(), inputs)


def test_the_definition_on_a_case_worked_by_hand():
    ones, step = torch.ones(1, 2, 1), math.log(2)  # softplus(0)
    u = torch.tensor([[[1.0], [3.0]]])
    y = plain_scan(u, 0 * ones, -ones[0, :1], ones, 2 * ones, torch.tensor([10.0]))
    assert y.flatten().tolist() == pytest.approx([2 * step + 10, 2 * (step / 2 + 3 * step) + 30])


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_numba_agrees_forward_and_backward(shape, reverse):
    inputs = scan_inputs(*shape)
    found, expected = (with_gradients(scan, inputs, reverse) for scan in (numba_scan, plain_scan))
    for ours, theirs in zip(found, expected):
        torch.testing.assert_close(
            ours, theirs, rtol=1e-4, atol=1e-5 * float(theirs.detach().abs().max())
        )


def test_numba_agrees_in_bfloat16():
    inputs = scan_inputs(2, 30, 32, 4)
    inputs[:2] = [tensor.bfloat16() for tensor in inputs[:2]]
    found, expected = (with_gradients(scan, inputs, False) for scan in (numba_scan, plain_scan))
    assert max(relative_error(a, b.float()) for a, b in zip(found, expected)) < 1e-2


@pytest.mark.parametrize("delta", [-200.0, -20.0, 30.0, 1e4])
def test_numba_agrees_at_extreme_steps(delta):
    inputs = scan_inputs(1, 9, 16, 4)
    inputs[1].fill_(delta)
    assert relative_error(numba_scan(*inputs), plain_scan(*inputs)) < 1e-5


def test_numba_does_not_hide_a_nan():
    inputs = scan_inputs(1, 4, 16, 2)
    inputs[1][0, 2, 5] = math.nan
    assert torch.equal(numba_scan(*inputs).isnan(), plain_scan(*inputs).isnan())
