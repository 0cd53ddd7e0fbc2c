"""Event messages as each driver sends them, serialised by a library and not by our code."""

import numpy as np
from support import rows_of

from fetrack_ros.sensor.wire import EVENT_PACKET
from fetrack_ros.sources.message_types import typestore

FORMATS = ["libcaer", "libcaer_cmp", "mono", "dvs_msgs", "dv_ros2_msgs"]


def new(message_type, *fields):
    return typestore().types[message_type](*fields)


def time_of(t_ns):
    return new("builtin_interfaces/msg/Time", *divmod(t_ns, 10**9))


def header(t_ns=0, frame_id="camera"):
    return new("std_msgs/msg/Header", time_of(t_ns), frame_id)


def serialised(message):
    return bytes(typestore().serialize_cdr(message, message.__msgtype__))


def packet(encoding, payload, time_base_ns, frame_id="camera"):
    octets = np.frombuffer(payload, np.uint8)
    fields = header(0, frame_id), 260, 346, 0, time_base_ns, encoding, False, octets
    return serialised(new(EVENT_PACKET, *fields))


def event_message(form, events, frame_id="camera"):
    """The type's name and the bytes."""
    rows, base = rows_of(events), events.first_ns
    if form.endswith("_msgs"):
        items = [new(f"{form}/msg/Event", x, y, time_of(t), on) for t, x, y, on in rows]
        message_type = f"{form}/msg/EventArray"
        return message_type, serialised(new(message_type, header(0, frame_id), 260, 346, items))
    words = []
    for t, x, y, on in rows:
        us = (t - base) // 1000
        if form == "mono":
            words.append(on << 63 | y << 48 | x << 32 | t - base)
        elif form == "libcaer":
            words.append(us << 32 | x << 17 | y << 2 | on << 1 | 1)
        else:
            words += [us >> 12, 1 << 12 | us & 0xFFF, 2 << 12 | x, 3 << 12 | on << 11 | y]
    payload = np.array(words, "<u2" if form == "libcaer_cmp" else "<u8").tobytes()
    return EVENT_PACKET, packet(form, payload, base, frame_id)
