"""What stands in for real vehicles and their crew, and judges a flight from true state."""
