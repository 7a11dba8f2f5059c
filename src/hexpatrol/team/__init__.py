"""Runs policies: their noise, the radio channel, and what each agent knows."""
