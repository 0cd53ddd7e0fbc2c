"""What the tracker says of a frame."""

from dataclasses import dataclass
from enum import Enum

from fetrack_ros.box import Box


class State(str, Enum):
    WAITING = "waiting"
    TRACKING = "tracking"
    UNCERTAIN = "uncertain"
    NOT_IN_VIEW = "not_in_view"


@dataclass(frozen=True)
class Result:
    state: State
    box: Box | None = None
    score: float = 0.0
