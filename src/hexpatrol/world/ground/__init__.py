"""How high a drone is over the ground, and what its camera sees from there."""
