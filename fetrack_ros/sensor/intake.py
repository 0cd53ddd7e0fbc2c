"""Pairing live frames with events and exposures, which arrive in any order or not at all."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fetrack_ros.sensor.data import Events, Frame, Picture
from fetrack_ros.sensor.drivers import assumed_exposure
from fetrack_ros.sensor.window import EventHistory, Observation

# A still scene sends nothing. This is longer than any driver's pause between event messages.
QUIET_S = 0.05
# While events flow but stay behind the frames.
LONGEST_WAIT_S = 0.5
_MOST_EXPOSURES = 256


@dataclass(frozen=True, eq=False)
class Arrival:
    """A frame that is ready to be tracked."""

    observation: Observation
    stamp_ns: int
    header: Any
    ready_s: float


@dataclass(frozen=True)
class _Waiting:
    image: Picture
    stamp_ns: int
    header: Any
    since_s: float


class Intake:
    """Times in seconds are on the caller's monotonic clock, and only ever end a wait."""

    def __init__(self, exposure_us: int) -> None:
        self.driver = "libcaer"
        self.expects_exposures = False
        self._exposure_us = exposure_us
        self._history = EventHistory()
        self._waiting: deque[_Waiting] = deque()
        self._exposure_ends_ns: dict[int, int] = {}
        self._last_events_s = 0.0

    def add_events(self, events: Events, now_s: float) -> None:
        self._history.add(events)
        self._last_events_s = now_s

    def add_exposure(self, stamp_ns: int, end_ns: int) -> None:
        self._exposure_ends_ns[stamp_ns] = end_ns
        if len(self._exposure_ends_ns) > _MOST_EXPOSURES:
            del self._exposure_ends_ns[next(iter(self._exposure_ends_ns))]

    def add_image(self, image: Picture, stamp_ns: int, header: Any, now_s: float) -> None:
        self._waiting.append(_Waiting(image, stamp_ns, header, now_s))

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting)

    def take_ready(self, now_s: float) -> Iterator[Arrival]:
        while self._waiting:
            oldest = self._waiting[0]
            known = oldest.stamp_ns in self._exposure_ends_ns
            if known:
                start_ns, end_ns = oldest.stamp_ns, self._exposure_ends_ns[oldest.stamp_ns]
            else:
                start_ns, end_ns = assumed_exposure(oldest.stamp_ns, self.driver, self._exposure_us)
            quiet = now_s - max(oldest.since_s, self._last_events_s) >= QUIET_S
            has_exposure = known or not self.expects_exposures
            has_events = self._history.reached_ns >= end_ns or quiet
            if not (has_exposure and has_events) and now_s - oldest.since_s < LONGEST_WAIT_S:
                return
            self._waiting.popleft()
            observation = self._history.observe(Frame(oldest.image, start_ns, end_ns))
            yield Arrival(observation, oldest.stamp_ns, oldest.header, now_s)
