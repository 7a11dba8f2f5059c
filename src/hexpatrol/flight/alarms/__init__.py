"""Alarms: where a drone must go to see one, which drone goes, and the record of it."""
