"""Training pairs: a template and a search crop of one target, with its true box."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from torch import Tensor, from_numpy, tensor
from torch.utils.data import Dataset

from fetrack_ros.box import Box
from fetrack_ros.nn.spec import ModelSpec
from fetrack_ros.sensor.data import DAVIS346_SIZE
from fetrack_ros.tracking.crop import Crop
from fetrack_ros.training.camera import Camera
from fetrack_ros.training.material import Material, load_material
from fetrack_ros.training.staging import Shot, stage

_SENSOR = Box(0, 0, *DAVIS346_SIZE)


class Pair(NamedTuple):
    """Crops are 8-bit, (side, side, 3). Sizes and boxes are shares of their crop."""

    frame_template: Tensor
    frame_search: Tensor
    event_template: Tensor
    event_search: Tensor
    target_size: Tensor
    box: Tensor  # centre and size
    present: Tensor


class SimulatedPairs(Dataset[Pair]):
    """Endless. A pair depends only on the seed and its index, so a resumed run sees the same."""

    def __init__(self, folder: Path, spec: ModelSpec, seed: int) -> None:
        self._folder, self._spec, self._seed = folder, spec, seed

    @cached_property
    def material(self) -> Material:
        cv2.setNumThreads(1)  # each loader process has one core
        return load_material(self._folder)

    def __getitem__(self, index: int) -> Pair:
        rng = np.random.default_rng([self._seed, index])
        while True:
            shots = stage(self.material, rng)
            first, second = (shot.box(0).intersection(_SENSOR) for shot in shots)
            if min(first.w, first.h, second.w, second.h) >= 4:
                break
        spec = self._spec
        camera = Camera.random(rng, spec.min_window_us * 1e-6)
        first = _jittered(rng, first, shift=0.03, scale=0.03)
        template = Crop.around(first, spec.template_factor)
        # The tracker's last box is usually close, and sometimes a long way off.
        guess = _jittered(rng, second, shift=rng.choice([0.5, 1.4]), scale=0.2)
        search = Crop.around(guess, spec.search_factor)
        frame_template, event_template = _film(camera, shots[0], template, spec.template_px, rng)
        frame_search, event_search = _film(camera, shots[1], search, spec.search_px, rng)
        box = tensor(search.shares_of(second))
        present = shots[1].present and bool(((box[:2] > 0) & (box[:2] < 1)).all())
        return Pair(
            frame_template,
            frame_search,
            event_template,
            event_search,
            tensor(template.shares_of(first)[2:]),
            box,
            tensor(present),
        )


def _jittered(rng: Generator, box: Box, shift: float, scale: float) -> Box:
    w, h = (np.exp(rng.normal(0, scale) + rng.normal(0, scale / 2, 2)) * box[2:]).tolist()
    centre = box.centre + np.sqrt(w * h) * rng.uniform(-shift, shift, 2)
    centre_x, centre_y = centre.clip(0, DAVIS346_SIZE).tolist()
    return Box.around(centre_x, centre_y, w, h)


def _film(
    camera: Camera, shot: Shot, crop: Crop, output_px: int, rng: Generator
) -> tuple[Tensor, Tensor]:
    region = Box(crop.x, crop.y, crop.side, crop.side).intersection(_SENSOR)
    within = Crop(crop.x - int(region.x), crop.y - int(region.y), crop.side)
    frame, event_image = camera.film(shot, region, rng)
    return from_numpy(within.cut(frame, output_px)), from_numpy(within.cut(event_image, output_px))
