"""What every tracking network takes and gives."""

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
    side = crops.shape[2]
    # Whole rows of constants let the arithmetic vectorise; three channels would not.
    mean, std = torch.tensor([MEAN_RGB, STD_RGB], device=crops.device).repeat(1, side)
    rows = torch.addcmul(-mean / std, crops.flatten(2).float(), 1 / (255 * std))
    return rows.unflatten(2, (side, 3)).permute(0, 3, 1, 2)


def bounded_sigmoid(logits: Tensor) -> Tensor:
    return logits.float().sigmoid().clamp(1e-4, 1 - 1e-4)
