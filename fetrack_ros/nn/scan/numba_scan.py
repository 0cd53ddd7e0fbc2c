"""The Numba kernels as a differentiable PyTorch function."""

from typing import Any

import numba
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from fetrack_ros.nn.scan.numba_kernels import scan_backward, scan_forward
from fetrack_ros.nn.scan.simd import LANES, LOG2_E


def numba_scan(
    u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, D: Tensor, reverse: bool = False
) -> Tensor:
    """`plain_scan` on the CPU, with as many threads as PyTorch has."""
    channels = u.shape[-1]
    if spare := -channels % LANES:
        u, delta, D = (F.pad(tensor, (0, spare)) for tensor in (u, delta, D))
        return numba_scan(u, delta, F.pad(A, (0, 0, 0, spare)), B, C, D, reverse)[..., :channels]
    stored = torch.bfloat16 if u.dtype == torch.bfloat16 else torch.float32
    wide = (tensor.to(stored).contiguous() for tensor in (u, delta))
    narrow = (tensor.float().contiguous() for tensor in (A, B, C, D))
    return _Scan.apply(*wide, *narrow, reverse).to(u.dtype)


def _arrays(*tensors: Tensor) -> list[NDArray]:
    return [
        (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).detach().numpy()
        for tensor in tensors
    ]


def _share_threads() -> None:
    numba.set_num_threads(min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS))


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        u: Tensor,
        delta: Tensor,
        A: Tensor,
        B: Tensor,
        C: Tensor,
        D: Tensor,
        reverse: bool,
    ) -> Tensor:
        rates = (A * LOG2_E).unflatten(0, (-1, LANES)).transpose(1, 2).contiguous()
        ctx.save_for_backward(u, delta, rates, B, C, D)
        ctx.reverse = reverse
        y = torch.empty_like(u)
        _share_threads()
        scan_forward(*_arrays(u, delta, rates, B, C, D), reverse, *_arrays(y))
        return y

    @staticmethod
    def backward(ctx: Any, d_y: Tensor) -> tuple[Tensor | None, ...]:
        u, _, rates, B, _, D = ctx.saved_tensors
        d_u, d_delta = torch.empty_like(u), torch.empty_like(u)
        d_A, d_D = rates.new_zeros(len(u), *rates.shape), D.new_zeros(len(u), len(D))
        d_B, d_C = B.new_zeros(2, *B.shape, LANES)
        gradients = _arrays(d_y.contiguous(), d_u, d_delta, d_A, d_B, d_C, d_D)
        _share_threads()
        scan_backward(*_arrays(*ctx.saved_tensors), ctx.reverse, *gradients)
        d_A = d_A.sum(0).transpose(1, 2).flatten(0, 1)
        return d_u, d_delta, d_A, d_B.sum(-1), d_C.sum(-1), d_D.sum(0), None
