"""The tracker: start it on a box, then give it each observation."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from fetrack_ros.box import Box
from fetrack_ros.choices import WINDOWS
from fetrack_ros.errors import InputError
from fetrack_ros.nn.loading import load_model
from fetrack_ros.nn.model import Model
from fetrack_ros.sensor.data import DAVIS346_SIZE, Events, Frame
from fetrack_ros.sensor.window import Observation
from fetrack_ros.tracking.crop import Crop
from fetrack_ros.tracking.gpu_step import checked_gpu_step
from fetrack_ros.tracking.long_term import Candidate, LongTerm, Look
from fetrack_ros.tracking.result import Result, State
from fetrack_ros.tracking.step import Peak, Step


class Tracker:
    def __init__(
        self,
        model: Model | str | os.PathLike[str] | None = None,
        device: str = "auto",
        window: str = "model",
    ) -> None:
        """`model` is a loaded model, a path, or None for the shipped one.

        With `window="exposure"`, only the exposure's events are used, however short it is.
        """
        if window not in WINDOWS:
            raise InputError(f"window must be {' or '.join(WINDOWS)}, not {window!r}")
        self.model = model if isinstance(model, Model) else load_model(model, device)
        self.min_window_ns = 1000 * self.model.spec.min_window_us if window == "model" else 0
        self._step = checked_gpu_step(self.model) if self.model.graphed else Step(self.model)
        self._box: Box | None = None
        self._long_term: LongTerm | None = None

    @property
    def started(self) -> bool:
        return self._box is not None

    def start(self, observation: Observation, box: Sequence[float]) -> Result:
        """Take `box` (x, y, w, h in pixels) as the target. A part beyond the picture is ignored."""
        given, (width, height) = Box(*map(float, box)).with_area(), observation.frame.size
        visible = given.intersection(Box(0, 0, width, height))
        if min(visible.w, visible.h) < 1:
            raise InputError(f"the box {given} covers no pixel of the {width}×{height} picture")
        crop = Crop.around(visible, self.model.spec.template_factor)
        event_image = observation.event_image(self.min_window_ns)
        self._step.remember(observation.frame.image, event_image, crop, crop.shares_of(visible)[2:])
        self._box = visible
        if self.model.spec.calibration:
            self._long_term = LongTerm(visible, observation.frame.size)
        return Result(State.TRACKING, visible, 1.0)

    def update(self, observation: Observation) -> Result:
        if self._box is None:
            return Result(State.WAITING)
        look = self.looking_at(observation)
        if self._long_term:
            return self._long_term.update(look)
        self._box, score = look(self._box)[0]
        return Result(State.TRACKING, self._box, score)

    def looking_at(self, observation: Observation) -> Look:
        """A function that searches this observation about any box. It changes no state."""
        frame, spec = observation.frame, self.model.spec
        event_image = observation.event_image(self.min_window_ns)

        def candidate(peak: Peak, crop: Crop, last: Box) -> Candidate:
            if not all(map(math.isfinite, peak)):
                raise InputError(f"{self.model} gave a box that is not a number")
            box = crop.box_of(*peak[1:])
            if rate := spec.size_rate * peak.score:
                w, h = last.w + rate * (box.w - last.w), last.h + rate * (box.h - last.h)
                box = Box.around(*box.centre, w, h)
            return Candidate(
                _clipped(box, frame.size, spec.min_side_px), spec.chance_of(peak.score)
            )

        def look(about: Box) -> tuple[Candidate, Candidate]:
            crop = Crop.around(about, spec.search_factor)
            near, anywhere = self._step.find(frame.image, event_image, crop)
            return candidate(near, crop, about), candidate(anywhere, crop, about)

        return look

    def reset(self) -> None:
        self._box = self._long_term = None

    def follow(
        self, observations: Iterable[Observation], first_index: int, box: Box
    ) -> Iterator[tuple[Observation, Result]]:
        """Every observation with its result, starting on `box` in the one at `first_index`."""
        self.reset()
        for index, seen in enumerate(observations):
            yield seen, self.start(seen, box) if index == first_index else self.update(seen)

    def warm_up(self) -> None:
        """Compile and allocate now, so that no frame waits for it.

        Call it on the thread that will track: it also sets torch's thread count for that thread.
        """
        self.model.set_best_thread_count()
        frame = Frame(np.zeros(DAVIS346_SIZE[::-1], np.uint8), 0, 1)
        blank = Observation(frame, (Events.of([0], [0], [0], [True]),))
        self.start(blank, Box(100, 100, 40, 40))
        self.update(blank)
        self.reset()


def _clipped(box: Box, size: tuple[int, int], min_side_px: float) -> Box:
    x, y = (min(max(at, 0.0), limit - min_side_px) for at, limit in zip(box[:2], size))
    right, bottom = min(box.x + box.w, size[0]), min(box.y + box.h, size[1])
    return Box(x, y, max(right - x, min_side_px), max(bottom - y, min_side_px))
