"""Learns the wind, and how far steps stray, from where an agent's own steps end."""

import numpy as np

from hexpatrol.arrays import Bools, Floats
from hexpatrol.world.arena import Arena
from hexpatrol.world.boundary import landings_m

_RATE = 0.08
_EXACT_M = 1e-4
_MAX_SURPRISE_STEPS = 0.7
_MAX_DRIFT_STEPS = 0.8


def _capped(vectors: Floats, length: Floats) -> Floats:
    return np.asarray(vectors * (length / np.maximum(np.hypot(*vectors.T), length))[:, None])


class MotionEstimator:
    """Each step: `observe`, then `command` or `expect`. In an exact world it stays at zero."""

    def __init__(self, arena: Arena, rows: int, paces: Floats | float = 1.0) -> None:
        """`paces` are the rows' top speeds, as shares of the rules'."""
        self._arena = arena
        self.steps_m: Floats = np.full(rows, arena.rules.step_m) * paces
        self.position_m = np.zeros((rows, 2))
        self.previous_m = self.position_m
        self.drift_m = np.zeros((rows, 2))  # in one step
        self.error_m = np.zeros(rows)  # how far a step usually ends from its aim
        self.moving: Bools = np.zeros(rows, bool)
        self.expected_m = self.position_m  # where the step last commanded is to end
        self._started = False
        self._unhindered = np.zeros(rows, bool)

    def observe(self, position_m: Floats) -> None:
        arena, step_m = self._arena, self.steps_m
        # A drone may report no position for a moment.
        position_m = np.where(np.isfinite(position_m), position_m, self.position_m)
        if self._started:
            surprise_m = position_m - self.expected_m
            surprised = np.hypot(*surprise_m.T) > _EXACT_M
            if surprised.any() or self.error_m.any():
                surprise_m = _capped(surprise_m * surprised[:, None], _MAX_SURPRISE_STEPS * step_m)
                self.drift_m += _RATE * surprise_m * self._unhindered[:, None]
                self.drift_m = _capped(self.drift_m, _MAX_DRIFT_STEPS * step_m)
                self.error_m += _RATE * (np.hypot(*surprise_m.T) - self.error_m)
        # A measured position may lie a little outside.
        inside_m = np.array(
            arena.router.inside(position_m) if arena.site else position_m, order="C"
        )
        self.previous_m = self.position_m if self._started else inside_m
        self._started = True
        self.position_m = inside_m

    def command(self, courses: Floats) -> Floats:
        """The headings that make good these courses over the ground. Zero hovers."""
        lengths = np.hypot(*courses.T)[:, None]
        headings = courses / np.maximum(lengths, 1e-12)
        if self.drift_m.any():
            drift = self.drift_m / self.steps_m[:, None]
            along = (drift * headings).sum(axis=1, keepdims=True)
            speed = along + np.sqrt(1 + along * along - (drift * drift).sum(axis=1, keepdims=True))
            headings = (speed * headings - drift) * (lengths > 0)
        self.expect(headings)
        return np.asarray(headings)

    def expect(self, headings: Floats, paces: Floats | float = 1.0) -> None:
        """Note the headings about to be flown. Their lengths are `paces`, in steps."""
        arena = self._arena
        self.moving = moving = np.asarray(headings.any(axis=1))
        free_m = self.position_m + headings * self.steps_m[:, None] + self.drift_m * moving[:, None]
        if arena.site:
            # Exact without wind. With it, near enough to tell that a wall is in the way.
            stop_m = landings_m(arena.boundary, self.position_m, headings, arena.rules.step_m)
            gone_m = np.hypot(*(stop_m - self.position_m).T)
            hindered = gone_m < paces * self.steps_m - _EXACT_M
            self.expected_m = np.where(hindered[:, None], stop_m, free_m)
        else:
            self.expected_m = free_m.clip(0, arena.area.bounds[2:])
            hindered = (self.expected_m != free_m).any(axis=1)
        self._unhindered = moving & ~hindered
