"""Elevation files in, the heights under a site out."""
