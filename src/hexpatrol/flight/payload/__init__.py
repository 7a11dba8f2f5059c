"""A drone's gimbal and camera, driven through MAVLink's protocols, and the log of its footage."""
