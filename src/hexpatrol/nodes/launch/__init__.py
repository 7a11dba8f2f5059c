"""Launch plans, and the two ways to start one: with `ros2 launch`, or in this process."""
