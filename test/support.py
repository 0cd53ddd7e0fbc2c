"""Recordings and comparisons that several test files use."""

from datetime import timedelta

import cv2
import numpy as np

from fetrack_ros.box import Box
from fetrack_ros.sensor.data import Events, Frame
from fetrack_ros.sources.box_file import box_row

FRAMES = 60


def relative_error(found, expected):
    found, expected = (tensor.detach().cpu().double().flatten() for tensor in (found, expected))
    return float((found - expected).norm() / expected.norm().clamp(min=1e-30))


def rows_of(events):
    return list(zip(*(column.tolist() for column in (events.t_ns, events.x, events.y, events.on))))


def random_events(rng, count, start_ns=1_700_000_000_000_000_000, span_us=10_000):
    t_ns = start_ns + 1000 * np.sort(rng.integers(span_us, size=count))
    return Events.of(t_ns, *(rng.integers(limit, size=count) for limit in (346, 260, 2)))


def grey_frame(start_ns, end_ns):
    return Frame(np.zeros((260, 346), np.uint8), start_ns, end_ns)


def truth_of(scene):
    return [scene.true_box(index) for index in range(scene.frame_count)]


def parse_rows(text):
    return [box if (box := Box.parse(row)).has_area else None for row in text.splitlines()]


def write_labels(scene, folder):
    folder.mkdir(parents=True)
    (folder / "groundtruth.txt").write_text("".join(map(box_row, truth_of(scene))))


def write_felt_v1(scene, folder):
    import dv_processing as dv  # the GPU checks run without it

    write_labels(scene, folder)
    config = dv.io.MonoCameraWriter.DAVISConfig("DAVIS346", (346, 260))
    writer = dv.io.MonoCameraWriter(str(folder / f"{folder.name}.aedat4"), config)
    for item in scene.stream():
        if isinstance(item, Frame):
            frame = dv.Frame(item.start_ns // 1000, cv2.cvtColor(item.image, cv2.COLOR_RGB2BGR))
            frame.exposure = timedelta(microseconds=(item.end_ns - item.start_ns) // 1000)
            writer.writeFrame(frame)
        elif len(item):
            store = dv.EventStore()
            for t_ns, x, y, on in rows_of(item):
                store.push_back(t_ns // 1000, x, y, on)
            writer.writeEvents(store)
    return folder


def write_felt_v2(scene, folder):
    write_labels(scene, folder)
    for index, seen in enumerate(scene):
        for kind, picture in (("aps", seen.frame.image), ("dvs", seen.event_image())):
            path = folder / f"{folder.name}_{kind}" / f"frame{index:04}.png"
            path.parent.mkdir(exist_ok=True)
            cv2.imwrite(str(path), picture[..., ::-1])
    return folder
