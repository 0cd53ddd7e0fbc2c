"""An associative memory of the template, read as a modern Hopfield layer is."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

LABEL_CHANNELS = 7


def template_labels(target_size: Tensor, cells: int) -> Tensor:
    """What each template cell is: how much of it the target covers, and where the edges lie.

    `target_size` is (batch, 2), as shares of the template. Gives (batch, cells², LABEL_CHANNELS).
    """
    steps = (torch.arange(cells, device=target_size.device) + 0.5) / cells - 0.5
    place = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1).flatten(0, 1)
    half = target_size[:, None] / 2
    cover = ((half - place.abs()) * cells + 0.5).clamp(0, 1)
    inside = cover[..., :1] * cover[..., 1:]
    to_edges = 4 * torch.cat([half + place, half - place], -1)
    return torch.cat([2 * inside - 1, inside * place / half, inside * to_edges], -1)


class AssociativeMemory(nn.Module):
    """Each search token recalls the template tokens that look like it, and takes their labels.

    Matching is thus built in, and the scans need only learn to gather the evidence. Tokens are
    (batch, rows, columns, width).
    """

    def __init__(self, width: int, key_width: int = 64, value_width: int = 24) -> None:
        super().__init__()
        self.key = nn.Linear(width, key_width)
        self.value = nn.Linear(width, value_width)
        self.log_sharpness = nn.Parameter(torch.tensor(math.log(12.0)))
        self.merge = nn.Linear(value_width + LABEL_CHANNELS + 2, width)
        self.compare = nn.Linear(width, width)

    def write(self, tokens: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Keys, values, and a summary of the target's look."""
        tokens = tokens.flatten(1, 2)
        inside = (labels[..., :1] + 1) / 2
        summary = (tokens * inside).sum(1) / inside.sum(1).clamp(min=1e-3)
        values = torch.cat([labels, 0.3 * self.value(tokens)], -1)
        return self._keys(tokens), values, self.compare(summary)

    def read(self, tokens: Tensor, keys: Tensor, values: Tensor, summary: Tensor) -> Tensor:
        similarity = (self._keys(tokens.flatten(1, 2)) @ keys.transpose(1, 2)).float()
        recalled = (similarity * self.log_sharpness.exp()).softmax(-1) @ values
        side = values[:, None, :, 0]
        best = [(similarity + sign * side).amax(-1, keepdim=True) - 1 for sign in (1, -1)]
        evidence = torch.cat([recalled, 3 * best[0], 3 * best[1]], -1)
        merged = self.merge(evidence).reshape(tokens.shape)
        return tokens * (0.5 + 0.5 * summary[:, None, None]) + 2 * merged

    def _keys(self, tokens: Tensor) -> Tensor:
        return F.normalize(self.key(tokens), dim=-1)
