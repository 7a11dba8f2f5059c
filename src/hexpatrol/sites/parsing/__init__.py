"""Zip, JSON and XML, opened within limits."""
