"""The pictures that training pairs are made from. `docs/training.md` gives the folder's layout."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from fetrack_ros.box import Box
from fetrack_ros.errors import InputError
from fetrack_ros.sensor.data import Picture
from fetrack_ros.sources.pictures import read_picture
from fetrack_ros.sources.simulator.layers import corners_of, outline_of

_LEAST_MASK_PX = 200
_VIDEO_RATE_HZ = 30.0


@dataclass(frozen=True)
class Sighting:
    """An object in a picture."""

    picture: Picture
    outline: NDArray
    mask: NDArray | None = None
    # In pixels a second, at a quarter of the picture's resolution.
    flow: NDArray | None = None


@dataclass(frozen=True)
class Material:
    photos: list[Picture]
    # The objects of each labelled photo.
    objects: list[list[Sighting]]
    # For each video, each object's sightings in order.
    videos: list[list[list[Sighting]]]


def load_material(folder: Path) -> Material:
    photos = [read_picture(path, colour=True) for path in sorted(folder.glob("photos/*.jpg"))]
    objects = [_objects(path) for path in sorted(folder.glob("objects/*.jpg"))]
    videos = [_tracks(path) for path in sorted(folder.glob("videos/*/video.mp4"))]
    material = Material(photos, list(filter(None, objects)), list(filter(None, videos)))
    for name, found in vars(material).items():
        if not found:
            raise InputError(f"{folder / name} holds nothing to train on: see docs/training.md")
    return material


def _objects(path: Path) -> list[Sighting]:
    picture, instances = read_picture(path, colour=True), read_picture(path.with_suffix(".png"))
    masks = (instances == number for number in np.unique(instances) if number)
    return [
        Sighting(picture, outline_of(mask), mask) for mask in masks if mask.sum() >= _LEAST_MASK_PX
    ]


def _tracks(path: Path) -> list[list[Sighting]]:
    capture = cv2.VideoCapture(str(path))
    pictures = []
    while (bgr := capture.read()[1]) is not None:
        pictures.append(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB))
    flows = _flows(pictures)
    tracks: dict[int, list[Sighting]] = {}
    if (masks := path.with_name("masks.npz")).exists():
        for picture, flow, mask in zip(pictures, flows, np.load(masks)["masks"]):
            if mask.sum() >= _LEAST_MASK_PX:
                tracks.setdefault(0, []).append(Sighting(picture, outline_of(mask), mask, flow))
    else:
        rows = np.loadtxt(path.with_name("boxes.txt"), delimiter=",", ndmin=2)
        for index, number, *numbers in rows.tolist():
            picture, box = pictures[int(index)], Box(*numbers)
            if box.iou(box.intersection(Box(0, 0, picture.shape[1], picture.shape[0]))) > 0.9:
                sighting = Sighting(picture, corners_of(box), None, flows[int(index)])
                tracks.setdefault(int(number), []).append(sighting)
    return list(tracks.values())


def _flows(pictures: list[Picture]) -> list[NDArray]:
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    greys = [cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in pictures]
    flows = [
        cv2.resize(estimator.calc(before, after, None), None, fx=0.25, fy=0.25) * _VIDEO_RATE_HZ
        for before, after in itertools.pairwise(greys)
    ]
    return flows + flows[-1:]
