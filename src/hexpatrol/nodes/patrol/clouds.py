"""The layouts of the patrol's point clouds."""

import numpy as np

from hexpatrol.nodes.messages import XYZ

# `run` and `step` say which episode an observation belongs to, since a stamp cannot.
OBSERVATION = np.dtype([*XYZ, ("run", "<u4"), ("score", "<f8"), ("step", "<u4"), ("pinned", "<u4")])
SCORES = np.dtype([*XYZ, ("score", "<f8"), ("idle", "<f8")], align=True)
