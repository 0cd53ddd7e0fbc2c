"""A simulated DAVIS346, for training pairs and for the demo."""
