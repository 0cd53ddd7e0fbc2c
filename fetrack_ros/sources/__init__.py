"""Where frames and events come from."""
