"""Pictures of runs, sites, sizings and sweeps."""
