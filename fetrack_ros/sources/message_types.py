"""ROS 2 message types without ROS."""

from functools import cache
from pathlib import Path

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from fetrack_ros.sensor.wire import EVENT_PACKET

IMAGE = "sensor_msgs/msg/Image"
EXPOSURE = "sensor_msgs/msg/TimeReference"
TARGET = "vision_msgs/msg/Detection2D"

# What a replay publishes and a converted bag holds: the tracker's inputs, by their default names.
TOPIC_TYPES = {
    "image": IMAGE,
    "events": EVENT_PACKET,
    "exposure": EXPOSURE,
    "tracker/target": TARGET,
}


@cache
def typestore() -> Typestore:
    store = get_typestore(Stores.ROS2_HUMBLE)
    for path in (Path(__file__).parents[1] / "interfaces").glob("*/msg/*.msg"):
        store.register(get_types_from_msg(path.read_text(), f"{path.parts[-3]}/msg/{path.stem}"))
    return store
