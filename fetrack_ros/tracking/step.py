"""One step of the network: from whole pictures and a crop to the best cell's box."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fetrack_ros.nn.model import Model
from fetrack_ros.nn.network import Maps, Memory, normalise
from fetrack_ros.sensor.data import Picture
from fetrack_ros.tracking.crop import Crop

_CELL_PX = 16


class Peak(NamedTuple):
    """The best cell's score, and its box as shares of the crop."""

    score: float
    centre_x: float
    centre_y: float
    w: float
    h: float


class Step:
    """Cuts the crops on the CPU."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._memory: Memory = ()
        cells = model.spec.search_px // _CELL_PX
        hann = torch.hann_window(cells + 2, periodic=False, device=model.device)[1:-1]
        window = torch.outer(hann, hann).flatten() ** model.spec.hann_power
        self._windows = torch.stack([window, torch.ones_like(window)])

    def remember(
        self, frame: Picture, events: Picture, crop: Crop, size: tuple[float, ...]
    ) -> None:
        frames, images = self._cut(frame, events, crop, self._model.spec.template_px)
        self._memory = self._model.remember(frames, images, frames.new_tensor([size]))

    def find(self, frame: Picture, events: Picture, crop: Crop) -> list[Peak]:
        """The best cell under the Hann window, and the best of all."""
        frames, images = self._cut(frame, events, crop, self._model.spec.search_px)
        best = self._best_cells(self._model.locate(self._memory, frames, images))
        return list(map(Peak._make, best.tolist()))

    def _cut(self, frame: Picture, events: Picture, crop: Crop, side_px: int) -> tuple[Tensor, ...]:
        crops = np.stack([crop.cut(frame, side_px), crop.cut(events, side_px)])
        return normalise(torch.from_numpy(crops).to(self._model.device)).chunk(2)

    def _best_cells(self, maps: Maps) -> Tensor:
        scores = maps.score.flatten()
        best = (scores * self._windows).argmax(1)
        return torch.cat([scores[:, None], maps.boxes()[0]], 1).index_select(0, best)
