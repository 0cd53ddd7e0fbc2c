"""Reading ROS 2 bags."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import apsw
from rosbags.rosbag2 import Reader, ReaderError
from rosbags.serde import SerdeError

from fetrack_ros.box import Box
from fetrack_ros.errors import InputError
from fetrack_ros.sensor.data import Events, Frame
from fetrack_ros.sensor.drivers import assumed_exposure, driver_of
from fetrack_ros.sensor.images import decode_image, stamp_ns
from fetrack_ros.sensor.wire import EVENT_DECODERS
from fetrack_ros.sources.message_types import EXPOSURE, IMAGE, TARGET, typestore
from fetrack_ros.sources.recording import Label, Recording

_DRIVERS_FRAME_TOPICS = ("image", "image_raw", "frame")


class BagRecording(Recording):
    def __init__(
        self, path: Path, image_topic: str | None, events_topic: str | None, exposure_us: int
    ) -> None:
        self._path, self._exposure_us = path, exposure_us
        self._types: dict[str, str] = {}
        counts: dict[str, int] = {}
        for part in _parts(path):
            with _opened(part) as reader:
                for topic, info in reader.topics.items():
                    if info.msgcount and info.msgtype:
                        self._types[topic] = info.msgtype
                        counts[topic] = counts.get(topic, 0) + info.msgcount
        self._events = self._choose("events", events_topic, EVENT_DECODERS, ("events",))
        self._image = self._choose("image", image_topic, [IMAGE], _DRIVERS_FRAME_TOPICS)
        self.frame_count = counts[self._image]
        self.first_label = self._find_first_label()

    def _read(self) -> Iterator[Frame | Events]:
        events_type = self._types[self._events]
        decode, driver = EVENT_DECODERS[events_type], driver_of(events_type)
        # Read separately, as an exposure may have been recorded after its image.
        exposures = self._exposures()
        exposure = next(exposures, None)
        for topic, data in read_messages(self._path, [self._image, self._events]):
            if topic == self._events:
                yield decode(data)
                continue
            image = self._deserialise(data, IMAGE)
            stamp = stamp_ns(image.header.stamp)
            while exposure and stamp_ns(exposure.header.stamp) < stamp:
                exposure = next(exposures, None)
            if exposure and stamp_ns(exposure.header.stamp) == stamp:
                span_ns = stamp, stamp_ns(exposure.time_ref)
            else:
                span_ns = assumed_exposure(stamp, driver, self._exposure_us)
            yield Frame(decode_image(image), *span_ns)

    def _find_first_label(self) -> Label | None:
        if (topic := self._companion("tracker/target", TARGET)) is None:
            return None
        target = self._deserialise(next(read_messages(self._path, [topic]))[1], TARGET)
        box, wanted_ns = Box.of_message(target.bbox), stamp_ns(target.header.stamp)
        index = 0
        for found, data in read_messages(self._path, [self._image, topic]):
            if found == topic and not wanted_ns:  # "the newest frame", when it was sent
                return Label(max(index - 1, 0), box)
            if found == self._image:
                if 0 < wanted_ns <= stamp_ns(self._deserialise(data, IMAGE).header.stamp):
                    return Label(index, box)
                index += 1
        return None

    def _exposures(self) -> Iterator[Any]:
        if topic := self._companion("exposure", EXPOSURE):
            for _, data in read_messages(self._path, [topic]):
                yield self._deserialise(data, EXPOSURE)

    def _companion(self, name: str, message_type: str) -> str | None:
        """The topic of this name in the image's namespace, or else at the root."""
        topics = f"{self._image.rpartition('/')[0]}/{name}", f"/{name}"
        return next((topic for topic in topics if self._types.get(topic) == message_type), None)

    def _deserialise(self, data: bytes, message_type: str) -> Any:
        try:
            return typestore().deserialize_cdr(data, message_type)
        except SerdeError as error:
            raise InputError(f"{self._path} holds a damaged {message_type} message") from error

    def _choose(
        self, role: str, asked: str | None, types: Collection[str], usual: Collection[str]
    ) -> str:
        topics = [topic for topic, found in self._types.items() if found in types]
        if not topics:
            advice = ": switch the driver's frames on and record again" * (role == "image")
            held = ", ".join(self._types) or "no messages"
            lacking = "frames" if role == "image" else role
            raise InputError(f"{self._path} has no {lacking} (it holds {held}){advice}")
        if asked:
            chosen = [topic for topic in topics if topic.lstrip("/") == asked.lstrip("/")]
        else:
            chosen = [topic for topic in topics if topic.rpartition("/")[2] in usual] or topics
        if len(chosen) != 1:
            raise InputError(f"{self._path}: choose one of {', '.join(topics)} with --{role}-topic")
        return chosen[0]


def read_messages(path: Path, topics: Collection[str]) -> Iterator[tuple[str, bytes]]:
    """The topic and the serialised bytes of each message, in the order of recording."""
    for part in _parts(path):
        with _opened(part) as reader:
            if wanted := [c for c in reader.connections if c.topic in topics]:
                for connection, _, data in reader.messages(wanted):
                    yield connection.topic, bytes(data)


def _parts(path: Path) -> list[Path]:
    """Some recorders leave the storage's name empty. The files say what they are themselves."""
    if path.is_dir() and re.search(
        r"storage_identifier: *(\"\"|'')", (path / "metadata.yaml").read_text(errors="replace")
    ):
        files = [*path.glob("*.mcap"), *path.glob("*.db3")]
        return sorted(files, key=lambda file: (len(file.name), file.name))
    return [path]


@contextmanager
def _opened(path: Path) -> Iterator[Reader]:
    try:
        with Reader(path) as reader:
            yield reader
    except (ReaderError, apsw.Error) as error:
        raise InputError(f"{path} is cut off, damaged or not a ROS 2 bag ({error})") from error
