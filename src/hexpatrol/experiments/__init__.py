"""Batch runs, sweeps, rankings, fleet sizing and their statistics."""
