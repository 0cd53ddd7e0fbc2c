"""What every tracking network takes and gives."""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn

MEAN_RGB = (0.485, 0.456, 0.406)
STD_RGB = (0.229, 0.224, 0.225)

Memory = tuple[Tensor, ...]


class Maps(NamedTuple):
    """For each cell of the search crop: is the target here, how large, and where exactly."""

    score: Tensor  # (batch, 1, rows, columns), from 0 to 1
    size: Tensor  # (batch, 2, rows, columns): w and h as shares of the crop
    offset: (
        Tensor  # (batch, 2, rows, columns): x and y of the centre from the cell's corner, in cells
    )

    def boxes(self) -> Tensor:
        """Each cell's centre x, centre y, w and h as shares of the crop: (batch, cells, 4)."""
        cells = self.score.shape[-1]
        steps = torch.arange(cells, device=self.score.device)
        corners = torch.stack(torch.meshgrid(steps, steps, indexing="xy"))
        return torch.cat([(corners + self.offset) / cells, self.size], 1).flatten(2).transpose(1, 2)


class Network(nn.Module):
    """Takes normalised RGB crops, (batch, 3, side, side), of frames and event images."""

    runtime = "PyTorch"

    @property
    def is_small(self) -> bool:
        """Whether a step's time goes into overheads more than into arithmetic."""
        return sum(weight.numel() for weight in self.parameters()) < 5_000_000

    def remember(self, frame: Tensor, event: Tensor, target_size: Tensor) -> Memory:
        """All that depends on the template alone. `target_size` is w and h as shares of it."""
        raise NotImplementedError

    def locate(self, memory: Memory, frame: Tensor, event: Tensor) -> Maps:
        raise NotImplementedError

    def forward(
        self,
        frame_template: Tensor,
        frame_search: Tensor,
        event_template: Tensor,
        event_search: Tensor,
        target_size: Tensor,
    ) -> Maps:
        memory = self.remember(frame_template, event_template, target_size)
        return self.locate(memory, frame_search, event_search)


def normalise(crops: Tensor) -> Tensor:
    """8-bit (batch, side, side, 3) to a network's input."""
    scale, shift = _row_constants(crops.shape[2], crops.device)
    rows = torch.addcmul(shift, crops.flatten(2).float(), scale)
    return rows.unflatten(2, (-1, 3)).permute(0, 3, 1, 2)


@cache  # a CUDA graph cannot capture their upload
def _row_constants(side: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Whole rows of constants let the arithmetic vectorise; three channels would not."""
    mean, std = torch.tensor([MEAN_RGB, STD_RGB], device=device).repeat(1, side)
    return 1 / (255 * std), -mean / std


def in_float32(layer: nn.Module, features: Tensor) -> Tensor:
    """For the layers that give the box, which bfloat16 would round to a third of a pixel."""
    with torch.autocast(features.device.type, enabled=False):
        return layer(features.float())


def bounded_sigmoid(logits: Tensor) -> Tensor:
    return logits.sigmoid().clamp(1e-4, 1 - 1e-4)
