"""What each driver means by an image's stamp."""

from fetrack_ros.sensor.wire import DV_EVENT_ARRAY

DEFAULT_EXPOSURE_US = 5000  # every driver's own default

# How far into the exposure the stamp lies.
STAMP_POSITIONS = {"libcaer": 0.5, "rpg": 0.5, "dv": 0.0}


def driver_of(events_type: str) -> str:
    if events_type == DV_EVENT_ARRAY:
        return "dv"
    return "rpg" if events_type.startswith("dvs_msgs") else "libcaer"


def assumed_exposure(stamp_ns: int, driver: str, exposure_us: int) -> tuple[int, int]:
    """The start and end of a frame's exposure when no message gives them."""
    start_ns = stamp_ns - round(STAMP_POSITIONS[driver] * 1000 * exposure_us)
    return start_ns, start_ns + 1000 * exposure_us
