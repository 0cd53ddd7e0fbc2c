"""What the tracker node publishes."""

import threading
import time
from collections import deque
from collections.abc import Callable

from geometry_msgs.msg import Vector3Stamped
from numpy.typing import ArrayLike, NDArray
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Header, String
from vision_msgs.msg import Detection2DArray
from visualization_msgs.msg import MarkerArray

from fetrack_ros.ros import conversions
from fetrack_ros.ros.health import Health
from fetrack_ros.ros.topics import LATCHED
from fetrack_ros.sensor.intake import Arrival
from fetrack_ros.tracking.overlay import draw_overlay
from fetrack_ros.tracking.result import Result

# The dv-ros2 and rpg drivers name no frame, and RViz cannot place a marker without one.
_DEFAULT_FRAME_ID = "camera"
_TRAIL_FRAMES = 40


class Outputs:
    def __init__(
        self,
        node: Node,
        health: Health,
        rays: Callable[[ArrayLike, tuple[int, int]], NDArray],
    ) -> None:
        self.state = ""
        self._health, self._rays = health, rays
        self._detections = node.create_publisher(Detection2DArray, "~/detections", 100)
        self._bearing = node.create_publisher(Vector3Stamped, "~/bearing", 10)
        self._state = node.create_publisher(String, "~/state", LATCHED)
        self._overlay = node.create_publisher(Image, "~/overlay", 5)
        self._event_image = node.create_publisher(Image, "~/event_image", 5)
        self._markers = node.create_publisher(MarkerArray, "~/markers", 5)
        self._detections_message = conversions.DetectionsMessage()
        self._trail: deque[NDArray] = deque(maxlen=_TRAIL_FRAMES)
        self._state_lock = threading.Lock()

    def publish_state(self, state: str) -> None:
        with self._state_lock:
            if state != self.state:
                self.state = state
                self._state.publish(String(data=state))

    def publish(self, arrival: Arrival, result: Result) -> None:
        """The box goes out first; what people look at follows, and only if someone listens."""
        self._detections.publish(self._detections_message.of(arrival.header, result))
        self._health.timed("latency", time.monotonic() - arrival.ready_s)
        self.publish_state(result.state.value)
        self._publish_directions(arrival, result)
        self._publish_pictures(arrival, result)

    def _publish_directions(self, arrival: Arrival, result: Result) -> None:
        frame_id = arrival.header.frame_id or _DEFAULT_FRAME_ID
        header, corners = Header(stamp=arrival.header.stamp, frame_id=frame_id), None
        if (box := result.box) is None:
            self._trail.clear()
        else:
            x, y, w, h = box
            points = [box.centre, (x, y), (x + w, y), (x + w, y + h), (x, y + h)]
            rays = self._rays(points, arrival.observation.frame.size)
            self._bearing.publish(conversions.bearing_message(header, rays[0]))
            self._trail.append(rays[0])
            corners = rays[1:]
        if self._markers.get_subscription_count():
            self._markers.publish(conversions.markers_message(header, corners, self._trail))

    def _publish_pictures(self, arrival: Arrival, result: Result) -> None:
        wants_overlay = self._overlay.get_subscription_count()
        wants_events = self._event_image.get_subscription_count()
        if not wants_overlay and not wants_events:
            return
        event_image = arrival.observation.event_image()  # as the worker drew it
        if wants_overlay:
            overlay = draw_overlay(arrival.observation.frame.image, event_image, result)
            self._overlay.publish(conversions.image_message(arrival.header, overlay))
        if wants_events:
            self._event_image.publish(conversions.image_message(arrival.header, event_image))
