"""The patrol world: scenarios, the hex grid, its rules and its metrics."""
