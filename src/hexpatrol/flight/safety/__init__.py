"""The safety layer: what stands between a policy and its vehicle."""
