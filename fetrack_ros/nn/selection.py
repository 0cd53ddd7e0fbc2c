"""The state space model at the heart of every Mamba block."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from fetrack_ros.nn.scan.numba_scan import numba_scan
from fetrack_ros.nn.scan.plain import plain_scan


class Selection(nn.Module):
    """Chooses Δ, B and C from each token, and scans the tokens in one direction."""

    def __init__(self, channels: int, rank: int, states: int, reverse: bool = False) -> None:
        super().__init__()
        self.reverse = reverse
        self.scan: Callable[..., Tensor] = numba_scan
        self.x_proj = nn.Linear(channels, rank + 2 * states, bias=False)
        self.dt_proj = nn.Linear(rank, channels)
        self.A_log = nn.Parameter(
            torch.tensor([[math.log(n + 1) for n in range(states)]] * channels)
        )
        self.D = nn.Parameter(torch.ones(channels))
        # softplus is close to exp here, so Δ starts log-uniform.
        nn.init.uniform_(self.dt_proj.bias, math.log(0.005), math.log(0.2))

    def forward(self, u: Tensor) -> Tensor:
        states = self.A_log.shape[1]
        low_rank, B, C = self.x_proj(u).split([self.dt_proj.in_features, states, states], -1)
        scan = self.scan if u.device.type == "cpu" else plain_scan
        return scan(u, self.dt_proj(low_rank), -self.A_log.exp(), B, C, self.D, self.reverse)
