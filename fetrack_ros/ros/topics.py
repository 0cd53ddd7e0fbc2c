"""Conventions of the tracker's topics that its listeners share."""

from rclpy.qos import DurabilityPolicy, QoSProfile

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# On `~/state`, beside the tracker's own states.
NO_INPUT = "no_input"
