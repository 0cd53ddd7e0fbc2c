"""The camera's topics: found in the graph, decoded, and paired into observations."""

import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, Image, TimeReference

from fetrack_ros.errors import InputError
from fetrack_ros.ros.health import Health
from fetrack_ros.ros.parameters import Parameters
from fetrack_ros.sensor.drivers import driver_of
from fetrack_ros.sensor.images import decode_image, stamp_ns
from fetrack_ros.sensor.intake import QUIET_S, Arrival, Intake
from fetrack_ros.sensor.wire import EVENT_DECODERS, warm_decoders

_DISCOVERY_PERIOD_S = 0.2
_SILENCE_S = 5.0
_QUEUE_DEPTHS = {"image": 40, "events": 1000, "exposure": 100, "camera_info": 1}
_TYPES = {"image": Image, "exposure": TimeReference, "camera_info": CameraInfo}
# A second of frames at the camera's rate.
_MOST_EMPTY_WINDOWS = 40


class Inputs:
    """Runs on the executor's thread alone."""

    def __init__(
        self, node: Node, parameters: Parameters, health: Health, deliver: Callable[[Arrival], None]
    ) -> None:
        self.camera_info: CameraInfo | None = None
        self.last_image_s: float | None = None
        self._node, self._parameters, self._health, self._deliver = (
            node,
            parameters,
            health,
            deliver,
        )
        self._intake = Intake(parameters.exposure_us)
        self._subscriptions: dict[str, tuple[tuple[str, ReliabilityPolicy], Any]] = {}
        self._empty_windows = 0
        self._started_s = time.monotonic()
        warm_decoders()
        node.create_timer(_DISCOVERY_PERIOD_S, self._discover)
        self._wait_timer = node.create_timer(QUIET_S / 2, self._release)
        self._discover()

    def _discover(self) -> None:
        """Subscribe with each publisher's own type and reliability, which differ by driver."""
        for name in ("events", "exposure", "camera_info", "image"):
            publishers = self._node.get_publishers_info_by_topic(
                self._node.resolve_topic_name(name)
            )
            if name == "exposure":
                publishers = [p for p in publishers if p.topic_type.endswith("/TimeReference")]
                self._intake.expects_exposures = bool(publishers)
            if publishers:
                offered = {publisher.qos_profile.reliability for publisher in publishers}
                best_effort = ReliabilityPolicy.BEST_EFFORT
                reliability = best_effort if best_effort in offered else ReliabilityPolicy.RELIABLE
                self._subscribe(name, publishers[0].topic_type, reliability)
        if self.last_image_s is None and time.monotonic() - self._started_s > _SILENCE_S:
            self._health.fault(
                "checks_without_frames",
                f"No frames on {self._node.resolve_topic_name('image')}. Set image_topic:=, and "
                "switch the driver's frames on (libcaer_driver: aps_enabled).",
            )

    def _subscribe(self, name: str, type_name: str, reliability: ReliabilityPolicy) -> None:
        current = self._subscriptions.get(name)
        if current and current[0] == (type_name, reliability):
            return
        topic = self._node.resolve_topic_name(name)
        try:
            message_type = _message_type(name, type_name)
        except InputError as error:
            self._health.fault(f"unusable_{name}_type", f"{topic}: {error}")
            return
        if current:
            self._node.destroy_subscription(current[1])
        if name == "events":
            self._decode_events = EVENT_DECODERS[type_name]
            driver = self._parameters.driver
            self._intake.driver = driver_of(type_name) if driver == "auto" else driver
        qos = QoSProfile(depth=_QUEUE_DEPTHS[name], reliability=reliability)
        subscription = self._node.create_subscription(
            message_type, name, getattr(self, f"_on_{name}"), qos, raw=name == "events"
        )
        self._subscriptions[name] = (type_name, reliability), subscription
        self._node.get_logger().info(
            f"Listening to {topic} ({type_name}, {reliability.name.lower()})"
        )

    def _on_events(self, data: bytes) -> None:
        now_s = time.monotonic()
        try:
            events = self._decode_events(data)
        except InputError as error:
            self._health.fault("bad_event_messages", f"Dropped a message: {error}")
            return
        self._intake.add_events(events, now_s)
        self._health.count("events_received", len(events))
        self._release(now_s)

    def _on_image(self, message: Image) -> None:
        self.last_image_s = now_s = time.monotonic()
        self._health.count("frames_received")
        try:
            image = decode_image(message)
        except InputError as error:
            self._health.fault("bad_frames", f"Dropped a frame: {error}")
            return
        self._intake.add_image(image, stamp_ns(message.header.stamp), message.header, now_s)
        self._release(now_s)

    def _on_exposure(self, message: TimeReference) -> None:
        start_ns, end_ns = stamp_ns(message.header.stamp), stamp_ns(message.time_ref)
        if end_ns <= start_ns:
            self._health.fault("bad_exposures", "An exposure's time_ref must be after its stamp.")
            return
        self._intake.add_exposure(start_ns, end_ns)
        self._release()

    def _on_camera_info(self, message: CameraInfo) -> None:
        self.camera_info = message

    def _release(self, now_s: float | None = None) -> None:
        for arrival in self._intake.take_ready(now_s or time.monotonic()):
            self._deliver(arrival)
            self._empty_windows = 0 if arrival.observation.has_events else self._empty_windows + 1
            if self._empty_windows >= _MOST_EMPTY_WINDOWS:
                self._health.fault(
                    "frames_long_without_events",
                    f"No events on {self._node.resolve_topic_name('events')} fall into the frames' "
                    "exposures, so only the frames are tracked. Check events_topic:=. "
                    "libcaer_driver before 1.5.4 stamps its frames wrongly.",
                )
        # Each needless wake-up would take the interpreter from the tracking thread.
        if not self._intake.is_waiting:
            self._wait_timer.cancel()
        elif self._wait_timer.is_canceled():
            self._wait_timer.reset()


def _message_type(name: str, type_name: str) -> Any:
    package, _, message = type_name.split("/")
    if name != "events":
        if (package, message) != ("sensor_msgs", _TYPES[name].__name__):
            raise InputError(f"{type_name} is not sensor_msgs/msg/{_TYPES[name].__name__}")
        return _TYPES[name]
    if type_name not in EVENT_DECODERS:
        raise InputError(f"{type_name} is not one of {', '.join(EVENT_DECODERS)}")
    try:
        return getattr(import_module(f"{package}.msg"), message)
    except ImportError:
        raise InputError(f"{package} is not installed: source the driver's workspace") from None
