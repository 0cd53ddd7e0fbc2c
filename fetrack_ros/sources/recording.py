"""What every recording offers."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fetrack_ros.box import Box
from fetrack_ros.sensor.data import Events, Frame
from fetrack_ros.sensor.window import Observation, in_exposure_order, observations


class Label(NamedTuple):
    frame_index: int
    box: Box


class Recording:
    """Iterating gives an `Observation` for each frame. It reads as it goes, and can start again."""

    # The first frame that shows the target, where the recording knows it.
    first_label: Label | None = None
    # A box for every frame, where there is one.
    box_file: Path | None = None
    # Where it is known without reading everything.
    frame_count: int | None = None

    def __iter__(self) -> Iterator[Observation]:
        return observations(self.stream())

    def stream(self) -> Iterator[Frame | Events]:
        """Frames and batches of events, each frame after the events of its exposure."""
        return in_exposure_order(self._read())

    def _read(self) -> Iterator[Frame | Events]:
        raise NotImplementedError
