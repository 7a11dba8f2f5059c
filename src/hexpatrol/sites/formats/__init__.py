"""A reader for each format of area file."""
