"""The constants of one patrol world. Light enough for a local policy's process to import."""

from dataclasses import dataclass

import numpy as np

# The six neighbours in observation order, with 0 east and counter-clockwise positive.
BEARINGS_RAD = np.radians([210.0, 270.0, 330.0, 30.0, 90.0, 150.0])
DIRECTIONS = np.stack([np.cos(BEARINGS_RAD), np.sin(BEARINGS_RAD)], axis=1)
OBSERVATION_SIZE = 7
ROUTE_PLACES = 9  # on a graph: the vertex that an agent is bound for, and eight beyond it
RECENT_VISITS = 8  # that an agent reports by radio


@dataclass(frozen=True)
class Rules:
    """A scenario's constants, once those that follow from the area have been filled in.

    Attributes:
        hex_size_m: Metres across a hex, flat edge to flat edge. On a graph, across its markers.
        speed_m_s: The agents' speed in m/s, or that of the fastest.
        tick_s: Seconds between two updates of the scores.
        ticks_per_step: Ticks for which a heading is held.
        gain: Score that a cell gains in a tick while it holds an agent.
        max_score: The highest score of a cell.
        obstacle_value: What an agent sees in a hex that it cannot enter.
        half_life_s: Seconds in which an unwatched cell loses half its score.
    """

    hex_size_m: float
    speed_m_s: float
    tick_s: float
    ticks_per_step: int
    gain: float
    max_score: float
    obstacle_value: float
    half_life_s: float

    @property
    def step_s(self) -> float:
        """Seconds between two decisions."""
        return self.tick_s * self.ticks_per_step

    @property
    def step_m(self) -> float:
        """Metres flown between two decisions."""
        return self.speed_m_s * self.step_s
