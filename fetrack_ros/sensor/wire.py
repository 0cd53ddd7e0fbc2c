"""Event messages, read straight from their serialised (CDR) bytes."""

import struct
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from fetrack_ros.errors import InputError
from fetrack_ros.sensor.data import Columns, Events, new_columns
from fetrack_ros.sensor.packets import decode_payload

EVENT_PACKET = "event_camera_msgs/msg/EventPacket"
DV_EVENT_ARRAY = "dv_ros2_msgs/msg/EventArray"

_PREFIX_BYTES = 4
_LITTLE_ENDIAN_CDR = b"\x00\x01"
_LATEST_NS = (1 << 31) * 10**9  # where a ROS stamp ends


class _Fields:
    """Reads a message's fields in order, from just after its header and the sensor's size."""

    def __init__(self, data: bytes) -> None:
        if data[:2] != _LITTLE_ENDIAN_CDR:
            raise InputError("an event message is not little-endian CDR")
        self._body = memoryview(data)[_PREFIX_BYTES:]
        self._at = 8  # past the header's stamp, which means something else in every driver
        self.sequence()
        self.number("I")
        self.number("I")

    def number(self, code: str) -> Any:
        size = struct.calcsize(code)
        self._at += -self._at % size
        return struct.unpack(f"<{code}", self.take(size))[0]

    def sequence(self) -> memoryview:
        return self.take(self.number("I"))

    def take(self, count: int) -> memoryview:
        self._at += count
        if self._at > len(self._body):
            raise InputError(f"an event message is cut off after {len(self._body)} bytes")
        return self._body[self._at - count : self._at]


def _decode_packet(data: bytes) -> Events:
    fields = _Fields(data)
    _sequence_number, time_base_ns = fields.number("Q"), fields.number("Q")
    encoding = bytes(fields.sequence()[:-1]).decode(errors="replace")
    if fields.number("?"):
        raise InputError("an event packet is big-endian")
    if time_base_ns > _LATEST_NS:
        raise InputError(f"an event packet's time base, {time_base_ns} ns, is not a ROS time")
    return decode_payload(encoding, fields.sequence(), time_base_ns)


def _decode_array(data: bytes) -> Events:
    fields = _Fields(data)
    count = fields.number("I")
    if count == 0:
        return Events.none(0)
    # The last event ends in its polarity byte, so the views stop just short of it.
    body = fields.take(16 * count - 3)
    halves, words = np.frombuffer(body[:-1], "<u2"), np.frombuffer(body[:-1], "<u4")
    return Events.of(*_unpack_array(np.frombuffer(body, np.uint8), halves, words, count))


@numba.njit(nogil=True, cache=True)
def _unpack_array(octets: NDArray, halves: NDArray, words: NDArray, count: int) -> Columns:
    t_ns, x, y, on = new_columns(count)
    for i in range(count):
        # CDR aligns each field alone: from the second event on, x moves up into the padding.
        x_at = 8 * i - 1 if i else 0
        x[i], y[i], on[i] = halves[x_at], halves[x_at + 1], octets[16 * i + 12] != 0
        t_ns[i] = np.int64(np.int32(words[4 * i + 1])) * 1_000_000_000 + words[4 * i + 2]
    return t_ns, x, y, on


EVENT_DECODERS: dict[str, Callable[[bytes], Events]] = {
    EVENT_PACKET: _decode_packet,
    "event_array_msgs/msg/EventArray": _decode_packet,  # the same layout, as old bags name it
    "dvs_msgs/msg/EventArray": _decode_array,
    DV_EVENT_ARRAY: _decode_array,
}


def warm_decoders() -> None:
    """Compile or load every decoder now, so that the first message does not wait for it."""
    for encoding in ("libcaer", "libcaer_cmp", "mono"):
        decode_payload(encoding, memoryview(bytes(8)), 0)
    _decode_array(_LITTLE_ENDIAN_CDR + bytes(22) + struct.pack("<I", 1) + bytes(13))
