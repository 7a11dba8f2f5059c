"""The process that nodes run in: its start and end, its network and its threads."""
