"""Following one target from observation to observation."""
