"""Area files in, a `Site` in metres out."""
