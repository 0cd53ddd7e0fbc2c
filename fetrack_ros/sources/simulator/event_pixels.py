"""An array of event pixels: each fires when its log intensity has moved by a threshold."""

import cv2
import numba
import numpy as np
from numpy.typing import NDArray

from fetrack_ros.sensor.data import Events, Picture

# A pixel's refractory period caps its events between two pictures.
_MOST_EVENTS_A_STEP = 2


class EventPixels:
    def __init__(
        self,
        picture: Picture,
        t_ns: int,
        rng: np.random.Generator,
        threshold: float = 0.25,
        noise_hz: float = 0.2,
        dark_level: float = 20.0,
    ) -> None:
        """`noise_hz` is per pixel. `dark_level`, in grey values, dulls contrast in the shadows."""
        self._rng, self._noise_hz, self._t_ns = rng, noise_hz, t_ns
        self._log_of_grey = np.log(np.arange(256, dtype=np.float32) + np.float32(dark_level))
        spread, phase = rng.random((2, *picture.shape[:2]), np.float32) - np.float32(0.5)
        self._threshold = np.float32(threshold) * (1 + np.float32(0.4) * spread)
        # A running sensor's pixels are each some way to their next event.
        self._level = self._log(picture) + np.float32(1.5) * phase * self._threshold

    def watch(self, picture: Picture, t_ns: int) -> Events:
        """The events, unsorted, while the scene changes evenly into this RGB picture."""
        span_us = (t_ns - self._t_ns) // 1000
        height, width = picture.shape[:2]
        noise = self._rng.poisson(self._noise_hz * width * height * span_us * 1e-6)
        x, y, on = _fire(self._log(picture), self._level, self._threshold, noise)
        x[:noise], y[:noise], on[:noise] = (
            self._rng.integers(limit, size=noise) for limit in (width, height, 2)
        )
        times_ns = self._t_ns + 1000 * self._rng.integers(span_us, size=len(x))
        self._t_ns = t_ns
        return Events.of(times_ns, x, y, on, empty_at_ns=t_ns)

    def _log(self, picture: Picture) -> NDArray:
        return cv2.LUT(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), self._log_of_grey)


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _fire(
    intensity: NDArray, level: NDArray, threshold: NDArray, reserved: int
) -> tuple[NDArray, NDArray, NDArray]:
    """Move `level` towards `intensity` and list the events, after `reserved` unset ones."""
    room = reserved + _MOST_EVENTS_A_STEP * level.size
    xs, ys, on = np.empty(room, np.uint16), np.empty(room, np.uint16), np.empty(room, np.bool_)
    count = reserved
    for y in range(level.shape[0]):
        for x in range(level.shape[1]):
            change = intensity[y, x] - level[y, x]
            if abs(change) >= threshold[y, x]:
                crossings = int(change / threshold[y, x])
                level[y, x] += crossings * threshold[y, x]
                for _ in range(min(abs(crossings), _MOST_EVENTS_A_STEP)):
                    xs[count], ys[count], on[count] = x, y, change > 0
                    count += 1
    return xs[:count], ys[:count], on[:count]
