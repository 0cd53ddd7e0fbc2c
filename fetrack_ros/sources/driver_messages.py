"""A recording as the serialised messages that a driver would send."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fetrack_ros.box import Box
from fetrack_ros.sensor.data import DAVIS346_SIZE, Events, Frame
from fetrack_ros.sensor.packets import encode_libcaer
from fetrack_ros.sensor.wire import EVENT_PACKET
from fetrack_ros.sources.message_types import (
    EXPOSURE,
    IMAGE,
    TARGET,
    header_message,
    new_message,
    serialised,
    time_message,
)
from fetrack_ros.sources.recording import Recording

# Longer than the longest exposure, so no camera pauses for so long.
_LEAP_NS = 2_000_000_000


class Message(NamedTuple):
    topic: str
    # When a camera would have sent it; this never goes back.
    due_ns: int
    stamp_ns: int
    data: bytes


class _Pace:
    """Follows the camera's clock, but steps over its leaps: a driver's reset, or a loop."""

    def __init__(self) -> None:
        self._reached_ns: int | None = None
        self._due_ns = 0

    def due_ns(self, t_ns: int) -> int:
        if self._reached_ns is None:
            self._reached_ns = self._due_ns = t_ns
        elif abs(t_ns - self._reached_ns) > _LEAP_NS:
            self._reached_ns = t_ns
        elif t_ns > self._reached_ns:
            self._reached_ns, self._due_ns = t_ns, self._due_ns + t_ns - self._reached_ns
        return self._due_ns


def driver_messages(recording: Recording) -> Iterator[Message]:
    """Each image comes after its events, its exposure and, if it is the first labelled, its box."""
    label = recording.first_label
    first = next((item for item in recording.stream() if isinstance(item, Frame)), None)
    size = first.size if first else DAVIS346_SIZE
    frames, packets, pace = 0, 0, _Pace()
    for item in recording.stream():
        if isinstance(item, Events):
            yield _events_message(item, size, packets, pace.due_ns(item.last_ns))
            packets += 1
            continue
        due_ns, header = pace.due_ns(item.end_ns), header_message(item.start_ns)
        contents = {
            "exposure": new_message(EXPOSURE, header, time_message(item.end_ns), "exposure end"),
            "image": _image(item, header),
        }
        if label and label.frame_index == frames:
            contents = {"tracker/target": _target(label.box, header), **contents}
        for topic, content in contents.items():
            yield Message(topic, due_ns, item.start_ns, serialised(content))
        frames += 1


def _events_message(events: Events, size: tuple[int, int], number: int, due_ns: int) -> Message:
    header, (width, height), payload = header_message(events.last_ns), size, encode_libcaer(events)
    packet = new_message(
        EVENT_PACKET, header, height, width, number, events.first_ns, "libcaer", False, payload
    )
    return Message("events", due_ns, events.last_ns, serialised(packet))


def _image(frame: Frame, header: Any) -> Any:
    (width, height), pixels = frame.size, np.ravel(frame.image)
    encoding = "mono8" if frame.image.ndim == 2 else "rgb8"
    return new_message(IMAGE, header, height, width, encoding, 0, len(pixels) // height, pixels)


def _target(box: Box, header: Any) -> Any:
    centre = new_message(
        "vision_msgs/msg/Pose2D", new_message("vision_msgs/msg/Point2D", *box.centre), 0.0
    )
    return new_message(
        TARGET, header, [], new_message("vision_msgs/msg/BoundingBox2D", centre, box.w, box.h), ""
    )
