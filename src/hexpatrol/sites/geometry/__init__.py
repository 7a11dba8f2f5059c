"""The shapes that every format is read into, and their way from coordinates to metres."""
