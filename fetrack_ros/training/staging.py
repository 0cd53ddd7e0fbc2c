"""Two shots of one target, staged from the training material."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from fetrack_ros.box import Box
from fetrack_ros.sensor.data import DAVIS346_SIZE, Picture
from fetrack_ros.sources.simulator.layers import Layer, corners_of, outline_of, place, rotation
from fetrack_ros.sources.simulator.shapes import random_silhouette, random_texture
from fetrack_ros.training.chance import log_uniform, pick
from fetrack_ros.training.material import Material, Sighting


@dataclass(frozen=True)
class Shot:
    """A scene about time 0. `outline` marks the target on `carrier`, which may be left out."""

    layers: list[Layer]
    carrier: Layer
    outline: NDArray
    present: bool = True

    def box(self, time_s: float) -> Box:
        return self.carrier.box(self.outline, time_s)


def stage(material: Material, rng: Generator) -> tuple[Shot, Shot]:
    """The template's shot and the search's."""
    size_px = log_uniform(rng, 11, 110)
    sizes_px = size_px, float(np.clip(size_px * np.exp(rng.normal(0, 0.3)), 8, 140))
    kind = rng.random()
    if kind < 0.56:
        return _pasted(material, rng, sizes_px)
    if kind < 0.76:
        sightings = _two_of(pick(rng, pick(rng, material.videos)), rng)
    elif kind < 0.9:
        sightings = (pick(rng, pick(rng, material.objects)),) * 2
    else:
        sightings = (_patch(material, rng),) * 2
    mirror = np.diag([rng.choice([-1, 1]), 1])
    return (
        _in_place(material, rng, sightings[0], sizes_px[0], mirror @ _distortion(rng, 0.3), 0),
        _in_place(material, rng, sightings[1], sizes_px[1], mirror @ _distortion(rng, 0.7), 0.3),
    )


def _pasted(material: Material, rng: Generator, sizes_px: tuple[float, float]) -> tuple[Shot, Shot]:
    """A cut-out on a photo, among look-alikes and other things."""
    if rng.random() < 0.15 and (track := pick(rng, pick(rng, material.videos)))[0].mask is not None:
        looks = [_cut_out(sighting, max(sizes_px)) for sighting in _two_of(track, rng)]
    else:
        looks = [_thing(material, rng, max(sizes_px))] * 2
    pose = rotation(rng.uniform(-np.pi, np.pi) if rng.random() < 0.3 else 0)
    backdrop, anchor = _backdrop(material, rng), rng.uniform(0, 300, 2)
    zoom = log_uniform(rng, 0.8, 2.5)
    shots = []
    for is_search, (look, size_px) in enumerate(zip(looks, sizes_px)):
        if is_search:
            look = _relit(rng, _bent(rng, look), 0.5)
            anchor = anchor + rng.normal(0, size_px * log_uniform(rng, 0.1, 2), 2) / zoom
            if rng.random() < 0.3:
                backdrop = _backdrop(material, rng)
        centre, pan = _somewhere(rng, size_px), _velocity(rng, 0.35)
        layers = [_moving(rng, backdrop, anchor, centre, zoom * _distortion(rng, 0.2), pan, 0.2)]
        for _ in range(rng.integers(4 if is_search else 2)):
            alike = rng.random() < 0.3
            other = _relit(rng, _bent(rng, look), 2.5) if alike else _thing(material, rng, size_px)
            spot = centre + _heading(rng) * size_px * rng.uniform(0.7, 2)
            other_px = size_px * log_uniform(rng, 0.6, 1.5)
            layers.append(_sprite(rng, other, spot, other_px, _distortion(rng, 2), pan))
        linear = _distortion(rng, 1.2 if is_search else 0.3) @ pose
        target = _sprite(rng, look, centre, size_px, linear, pan)
        present = not is_search or rng.random() > 0.12
        layers += [target] * present
        if is_search and rng.random() < 0.3:
            layers.append(_occluder(material, rng, centre, size_px, pan))
        shots.append(Shot(layers, target, _outline(look), present))
    return shots[0], shots[1]


def _in_place(
    material: Material,
    rng: Generator,
    sighting: Sighting,
    size_px: float,
    linear: NDArray,
    occlusion_chance: float,
) -> Shot:
    """An object where its picture shows it, seen by a moving camera."""
    picture, outline, flow = sighting.picture, sighting.outline, sighting.flow
    scale = min(size_px / np.sqrt(np.ptp(outline, axis=0).prod()), 2.0)
    shrink = min(scale * 1.3, 1.0)
    picture, outline = _shrunk(picture, shrink), outline * shrink
    if flow is not None:
        flow = cv2.resize(flow, picture.shape[1::-1]) * np.float32(shrink * rng.uniform(0.3, 1.5))
    centre, pan = _somewhere(rng, size_px), _velocity(rng, 0.15 if flow is None else 0.6)
    anchor = (outline.min(0) + outline.max(0)) / 2
    scene = _moving(rng, picture, anchor, centre, linear * scale / shrink, pan, 0.2)
    layers = [Layer(picture, scene.placement, flow)]
    # A mirrored continuation would show the target again, so another photo surrounds this one.
    if flow is None or min(picture.shape[:2]) * scale / shrink < 5 * size_px:
        surround = _moving(rng, _backdrop(material, rng), anchor, centre, np.eye(2), pan, 0)
        layers = [surround, Layer(cv2.cvtColor(picture, cv2.COLOR_RGB2RGBA), scene.placement, flow)]
    if rng.random() < occlusion_chance:
        layers.append(_occluder(material, rng, centre, size_px, pan))
    return Shot(layers, scene, outline)


def _two_of(track: list[Sighting], rng: Generator) -> tuple[Sighting, Sighting]:
    first = int(rng.integers(len(track)))
    return track[first], pick(rng, track[max(first - 60, 0) : first + 60])


def _patch(material: Material, rng: Generator) -> Sighting:
    """Users also choose parts of things: the busiest of a few boxes in a photo."""
    photo = pick(rng, material.photos)
    extent = np.array(photo.shape[1::-1])
    sizes = (extent.min() * rng.uniform(0.12, 0.3) * rng.uniform(0.7, 1.4, (3, 2))).astype(int) + 2
    boxes = [(*(rng.uniform(0.25, 0.75, 2) * (extent - size)).astype(int), *size) for size in sizes]
    busiest = np.argmax([photo[y : y + h, x : x + w, 1].std() for x, y, w, h in boxes])
    return Sighting(photo, corners_of(Box(*boxes[busiest])))


def _backdrop(material: Material, rng: Generator) -> Picture:
    kind = rng.random()
    if kind < 0.12:
        return random_texture(rng, 160, 160, int(rng.integers(12)))
    if kind < 0.3:
        return pick(rng, pick(rng, pick(rng, material.videos))).picture
    return pick(rng, material.photos)


def _thing(material: Material, rng: Generator, size_px: float) -> Picture:
    """An RGBA cut-out: a real object, or a made-up shape with a photo's or a made-up texture."""
    kind = rng.random()
    if kind < 0.45:
        return _cut_out(pick(rng, pick(rng, material.objects)), size_px)
    stretch = np.exp(rng.normal(0, 0.25))
    width, height = int(size_px * stretch) + 4, int(size_px / stretch) + 4
    if kind < 0.6:
        texture = random_texture(rng, width, height, int(rng.integers(5)))
    else:
        photo = pick(rng, material.photos)
        top, left = (np.array(photo.shape[:2]) * rng.uniform(0.05, 0.42)).astype(int)
        middle = photo[top : len(photo) - top, left : photo.shape[1] - left]
        texture = cv2.resize(_shrunk(middle, 1.5 * height / len(middle)), (width, height))
    return np.dstack([texture, random_silhouette(rng, width, height)])


def _cut_out(sighting: Sighting, size_px: float) -> Picture:
    assert sighting.mask is not None
    x, y, w, h = cv2.boundingRect(sighting.outline.astype(np.int32))
    part = np.s_[y : y + h, x : x + w]
    cutout = np.dstack([sighting.picture[part], sighting.mask[part] * np.uint8(255)])
    return _shrunk(cutout, 1.3 * size_px / np.sqrt(w * h))


def _shrunk(picture: Picture, scale: float) -> Picture:
    """Shrinking before a warp avoids aliasing."""
    while scale <= 0.5 and min(picture.shape[:2]) >= 8:
        picture, scale = cv2.resize(picture, None, fx=0.5, fy=0.5), scale * 2
    if scale >= 1 or min(picture.shape[:2]) * scale < 2:
        return picture
    return cv2.resize(picture, None, fx=scale, fy=scale)


def _outline(cutout: Picture) -> NDArray:
    alpha = cutout[..., 3]
    return outline_of(alpha >= alpha.max() / 2) if min(alpha.shape) > 2 else _frame_of(cutout)


def _frame_of(picture: Picture) -> NDArray:
    return corners_of(Box(0, 0, picture.shape[1], picture.shape[0]))


def _bent(rng: Generator, cutout: Picture) -> Picture:
    """A smooth change of shape, sometimes mirrored, standing in for a change of pose."""
    height, width = cutout.shape[:2]
    shifts = rng.normal(0, rng.uniform(0, 0.09), (4, 4, 2)) * (width, height)
    size = int(width * 1.2) + 2, int(height * 1.2) + 2
    origins = cv2.resize(shifts.astype(np.float32), size, interpolation=cv2.INTER_CUBIC)
    origins[..., 0] += np.arange(size[0], dtype=np.float32) - (size[0] - width) // 2
    origins[..., 1] += np.arange(size[1], dtype=np.float32)[:, None] - (size[1] - height) // 2
    bent = cv2.remap(cutout, origins, None, cv2.INTER_LINEAR)
    return cv2.flip(bent, 1) if rng.random() < 0.15 else bent


def _relit(rng: Generator, cutout: Picture, amount: float) -> Picture:
    gains = np.exp(amount * (rng.normal(0, 0.25) + rng.normal(0, 0.12, 3)))
    return cv2.transform(cutout, np.diag([*gains, 1]))


def _sprite(
    rng: Generator, cutout: Picture, centre: NDArray, size_px: float, linear: NDArray, pan: NDArray
) -> Layer:
    extent = np.array(cutout.shape[1::-1])
    # Things that stand in the scene, or that the camera follows, keep the network from trusting
    # that whatever makes events is the target.
    kind = rng.random()
    velocity = pan if kind < 0.2 else _velocity(rng, 0.1) + pan * (kind > 0.6)
    linear = linear * size_px / np.sqrt(extent.prod())
    return _moving(rng, cutout, extent / 2, centre, linear, velocity, float(kind >= 0.2))


def _occluder(
    material: Material, rng: Generator, centre: NDArray, size_px: float, pan: NDArray
) -> Layer:
    spot = centre + _heading(rng) * size_px * rng.uniform(0.3, 0.8)
    linear = rotation(rng.uniform(0, np.pi)) @ np.diag(
        [stretch := rng.uniform(1, 2.5), 1 / stretch]
    )
    thing = _thing(material, rng, size_px)
    return _sprite(rng, thing, spot, size_px * rng.uniform(0.4, 1), linear, pan)


def _moving(
    rng: Generator,
    picture: Picture,
    anchor: NDArray,
    centre: NDArray,
    linear: NDArray,
    velocity_px_s: NDArray,
    spin: float,
) -> Layer:
    spin_rad_s = spin * rng.normal(0, 0.01) * min(float(np.hypot(*velocity_px_s)), 200)
    return Layer(
        picture,
        lambda t: place(anchor, centre + velocity_px_s * t, rotation(spin_rad_s * t) @ linear),
    )


def _distortion(rng: Generator, amount: float) -> NDArray:
    turn, stretch, shear = amount * rng.normal(0, (0.15, 0.1, 0.07)) * rng.choice([0.5, 1, 2])
    return rotation(turn) @ np.array([[np.exp(stretch), shear], [0, np.exp(-stretch)]])


def _somewhere(rng: Generator, size_px: float) -> NDArray:
    margin = min(0.6 * size_px, 100)
    return margin + rng.beta(1.5, 1.5, 2) * (np.array(DAVIS346_SIZE) - 2 * margin)


def _heading(rng: Generator) -> NDArray:
    return rotation(rng.uniform(0, 2 * np.pi))[0]


def _velocity(rng: Generator, still_chance: float) -> NDArray:
    return _heading(rng) * log_uniform(rng, 12, 500) * (rng.random() > still_chance)
