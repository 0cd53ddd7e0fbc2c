"""From pixels to directions in the camera's optical frame: x right, y down, z ahead."""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from sensor_msgs.msg import CameraInfo


def rays(
    points_px: ArrayLike, size: tuple[int, int], info: CameraInfo | None, field_of_view_deg: float
) -> NDArray:
    """Where the rays through these points, (n, 2), meet the plane z = 1: (n, 3)."""
    points = np.asarray(points_px, float)
    if info is None or not info.k[0]:  # drivers send zeros until they are calibrated
        focal_px = size[0] / 2 / math.tan(math.radians(field_of_view_deg) / 2)
        flat = (points - np.divide(size, 2)) / focal_px
    else:
        fisheye = info.distortion_model == "equidistant" and len(info.d) == 4
        undistort = cv2.fisheye.undistortPoints if fisheye else cv2.undistortPoints
        # A calibration puts a pixel's centre at 0, and boxes put it at 0.5.
        flat = undistort(points[:, None] - 0.5, np.reshape(info.k, (3, 3)), np.array(info.d))[:, 0]
    return np.column_stack([flat, np.ones(len(flat))])
