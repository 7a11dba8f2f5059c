"""Reads the area files that operators have, and makes a `Site` of them."""

from hexpatrol.world.site_files.assembly import load_site, read_site

__all__ = ["load_site", "read_site"]
