"""Runs jobs on all cores or on a Ray cluster, and remembers their results."""
