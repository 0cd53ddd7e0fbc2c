"""Starting and ending a process that is part of a ROS graph."""

import os
import random
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fetrack_ros.errors import InputError


def stop_on_signals() -> threading.Event:
    """An event that Ctrl-C sets. No exception cuts into a callback, however often it is pressed."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop


def use_large_segment() -> None:
    """For a process that publishes events, before ROS starts. A user's own profile wins."""
    if not {"FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"} & os.environ.keys():
        profile = Path(__file__).with_name("large_segment.xml")
        os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(profile)


@contextmanager
def ros_running(arguments: list[str] | None = None) -> Iterator[None]:
    try:
        import event_camera_msgs  # noqa: F401
        import rclpy
        import vision_msgs  # noqa: F401
        from rclpy.signals import SignalHandlerOptions
    except ImportError as error:
        raise InputError(
            f"this needs ROS 2 and its message packages ({error}): run rosdep install and source "
            "setup.bash, or use scripts/run"
        ) from error
    rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    try:
        yield
    finally:
        rclpy.try_shutdown()


def private_graph() -> dict[str, str]:
    """Environment variables that keep a graph on this computer, in a domain of its own."""
    # Above 101, a domain's ports fall among Linux's ephemeral ones.
    domains = [n for n in map(str, range(1, 102)) if n != os.environ.get("ROS_DOMAIN_ID")]
    variables = {
        "ROS_DOMAIN_ID": random.SystemRandom().choice(domains),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_STATIC_PEERS": "",
    }
    if os.environ.get("ROS_DISTRO") == "humble":
        variables["ROS_LOCALHOST_ONLY"] = "1"
    return variables
