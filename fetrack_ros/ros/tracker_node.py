"""The `tracker_node` executable."""

import gc
import logging
import sys
import threading

from fetrack_ros.errors import InputError
from fetrack_ros.ros.process import ros_running, stop_on_signals


def main() -> None:
    stop = stop_on_signals()
    logging.basicConfig(format="[%(levelname)s] %(message)s")  # the ROS-free parts log this way
    logging.getLogger("fetrack_ros").setLevel(logging.INFO)
    try:
        with ros_running():
            _spin(stop)
    except InputError as error:
        sys.exit(f"tracker_node: {error}")


def _spin(stop: threading.Event) -> None:
    # Imported late, so that Ctrl-C during torch's import also ends the process cleanly.
    from rclpy.exceptions import ParameterException
    from rclpy.executors import SingleThreadedExecutor

    from fetrack_ros.ros.node import TrackerNode

    try:
        node = TrackerNode()
    except ParameterException as error:
        raise InputError(" ".join(map(str, error.args))) from error
    # A full collection over torch's and Numba's objects would take several frames' time.
    gc.freeze()
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    try:
        while not stop.is_set():
            executor.spin_once()  # the node's timers end each wait
    finally:
        node.destroy_node()


if __name__ == "__main__":
    main()
