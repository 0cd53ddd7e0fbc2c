"""iniVation's `.aedat4` recordings."""

import heapq
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import cv2
import dv_processing as dv
import numpy as np

from fetrack_ros.errors import InputError
from fetrack_ros.sensor.data import Events, Frame
from fetrack_ros.sources.recording import Recording

_MAGIC = b"#!AER-DAT4"


class AedatRecording(Recording):
    def __init__(self, path: Path, exposure_us: int) -> None:
        """`exposure_us` serves for frames that were stored without theirs."""
        self._path, self._exposure_us = path, exposure_us
        with path.open("rb") as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise InputError(f"{path} is not an AEDAT 4 file")
        reader = self._open()
        if not reader.isFrameStreamAvailable():
            raise InputError(f"{path} has no frames: record with the camera's frames switched on")
        if not reader.isEventStreamAvailable():
            raise InputError(f"{path} has no events")

    def _open(self) -> Any:
        try:
            return dv.io.MonoCameraRecording(str(self._path))
        except (RuntimeError, IndexError, ValueError) as error:
            raise self._damaged(error) from error

    def _read(self) -> Iterator[Frame | Events]:
        reader = self._open()
        frames: Iterator[Frame | Events] = map(self._frame, _until_none(reader.getNextFrame))
        batches = map(_events, _until_none(reader.getNextEventBatch))
        try:
            yield from heapq.merge(frames, batches, key=_due_ns)
        except (RuntimeError, IndexError, ValueError) as error:
            raise self._damaged(error) from error

    def _frame(self, frame: Any) -> Frame:
        image = frame.image
        if image.dtype == np.uint16:
            image = (image >> 8).astype(np.uint8)
        image = image.copy() if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
        exposure_us = frame.exposure // timedelta(microseconds=1) or self._exposure_us
        return Frame(image, 1000 * frame.timestamp, 1000 * (frame.timestamp + exposure_us))

    def _damaged(self, error: Exception) -> InputError:
        detail = str(error).split("Stacktrace")[0].strip().splitlines()[-1:]
        return InputError(f"{self._path} is cut off or damaged ({''.join(detail)})")


def _until_none(read: Any) -> Iterator[Any]:
    while (item := read()) is not None:
        yield item


def _events(store: Any) -> Events:
    rows = store.numpy()
    return Events.of(rows["timestamp"] * 1000, rows["x"], rows["y"], rows["polarity"])


def _due_ns(item: Frame | Events) -> int:
    return item.end_ns if isinstance(item, Frame) else item.first_ns
