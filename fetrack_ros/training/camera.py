"""Filming a staged shot with a simulated DAVIS346 under random conditions."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from fetrack_ros.box import Box
from fetrack_ros.sensor.data import Picture
from fetrack_ros.sensor.event_image import draw_event_image
from fetrack_ros.sources.simulator.event_pixels import EventPixels
from fetrack_ros.sources.simulator.layers import render
from fetrack_ros.training.chance import log_uniform
from fetrack_ros.training.staging import Shot


@dataclass(frozen=True)
class Camera:
    grey: bool
    gain: float
    gamma: float
    read_noise: float
    defocus_px: float
    exposure_s: float
    window_s: float
    threshold: float
    noise_hz: float
    dark_level: float

    @classmethod
    def random(cls, rng: Generator, min_window_s: float) -> Camera:
        light = rng.choice(["fair", "dark", "glaring"], p=[0.7, 0.23, 0.07])
        gains = {"fair": (0.6, 1.3), "dark": (0.015, 0.3), "glaring": (1.5, 5)}
        exposure_s = rng.uniform(0.001, 0.028)
        events_are_dead = rng.random() < 0.08
        noise_hz = log_uniform(rng, *((0.3, 8) if light == "dark" else (0.03, 2)))
        return cls(
            grey=rng.random() < 0.35,
            gain=log_uniform(rng, *gains[light]),
            # A DAVIS346's frames are linear, and photos are not.
            gamma=log_uniform(rng, 0.8, 2.0 if rng.random() < 0.4 else 1.25),
            read_noise=rng.uniform(0.2, 2 if light == "dark" else 4),
            defocus_px=rng.uniform(0.4, 1.2) * (rng.random() < 0.5),
            exposure_s=exposure_s,
            # Some recordings keep no events from before the exposure.
            window_s=exposure_s if rng.random() < 0.2 else max(exposure_s, min_window_s),
            threshold=100 if events_are_dead else log_uniform(rng, 0.13, 0.5),
            noise_hz=noise_hz * (not events_are_dead),
            dark_level=log_uniform(rng, 5, 40),
        )

    def film(self, shot: Shot, region: Box, rng: Generator) -> tuple[Picture, Picture]:
        """The frame and the event image on a region, the middle of the exposure at time 0."""
        end_s = self.exposure_s / 2
        travel_px = np.abs(np.subtract(shot.box(end_s), shot.box(-end_s))).max()
        times_s = np.linspace(-end_s, end_s, int(np.clip(travel_px / 2 + 2, 2, 5))).tolist()
        lead_in_s = [end_s - self.window_s] * (self.window_s > self.exposure_s)
        pictures = [self._focus(render(shot.layers, t, region)) for t in lead_in_s + times_s]
        times_ns = [round(t * 1e9) for t in lead_in_s + times_s]

        pixels = EventPixels(
            pictures[0], times_ns[0], rng, self.threshold, self.noise_hz, self.dark_level
        )
        events = [
            pixels.watch(picture, t_ns)
            for picture, t_ns, before_ns in zip(pictures[1:], times_ns[1:], times_ns)
            if t_ns - before_ns >= 1000
        ]
        size = int(region.w), int(region.h)
        event_image = draw_event_image(events, size, times_ns[0], times_ns[-1])
        return self._expose(pictures[len(lead_in_s) :], rng), event_image

    def _focus(self, picture: Picture) -> Picture:
        return cv2.GaussianBlur(picture, (5, 5), self.defocus_px) if self.defocus_px else picture

    def _expose(self, pictures: list[Picture], rng: Generator) -> Picture:
        mean = pictures[0]
        for count, picture in enumerate(pictures[1:], 2):
            mean = cv2.addWeighted(mean, 1 - 1 / count, picture, 1 / count, 0)
        if self.grey:
            mean = cv2.cvtColor(mean, cv2.COLOR_RGB2GRAY)
        gain = self.gain * np.exp(rng.normal(0, 0.15))
        response = 255 * gain * np.linspace(0, 1, 256) ** self.gamma + self.read_noise
        signal = cv2.LUT(mean, response.astype(np.float32))
        noise = _unit_noise()[rng.integers(1 << 19) :][: signal.size].reshape(signal.shape)
        return cv2.addWeighted(signal, 1, noise, self.read_noise, 0, dtype=cv2.CV_8U)


@cache
def _unit_noise() -> NDArray:
    """Drawing fresh normal noise for each frame would take longer than rendering it."""
    return np.random.default_rng(0).standard_normal(1 << 20, np.float32)
