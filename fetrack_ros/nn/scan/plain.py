"""The definition of the selective scan. Every kernel is tested against it."""

import torch
import torch.nn.functional as F
from torch import Tensor


def plain_scan(
    u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, D: Tensor, reverse: bool = False
) -> Tensor:
    """With Δ = softplus(delta), from h = 0: h ← exp(Δ A) h + Δ u B, and y = h · C + D u.

    u, delta and y are (batch, tokens, channels); B and C (batch, tokens, states); A is negative,
    (channels, states); D is (channels,). `reverse` starts at the last token. The state is float32.
    """
    step, signal, B, C = F.softplus(delta.float()), u.float(), B.float(), C.float()
    state = signal.new_zeros(u.shape[0], *A.shape)
    order = slice(None, None, -1 if reverse else 1)
    outputs = []
    for t in range(u.shape[1])[order]:
        decay = torch.exp(step[:, t, :, None] * A)
        state = decay * state + (step[:, t] * signal[:, t])[:, :, None] * B[:, t, None]
        outputs.append((state * C[:, t, None]).sum(-1))
    return (torch.stack(outputs[order], 1) + D * signal).to(u.dtype)
