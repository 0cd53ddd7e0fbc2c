"""What a frame-event camera delivers, and how its frames and events meet."""
