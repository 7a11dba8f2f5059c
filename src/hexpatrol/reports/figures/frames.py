"""Frames of a running world, as arrays of pixels."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from numpy.typing import NDArray

from hexpatrol.reports.figures.style import draw_cells, new_figure
from hexpatrol.world.arena import Arena
from hexpatrol.world.base import BaseWorld


class Frames:
    def __init__(self, arena: Arena) -> None:
        figure = new_figure(4, 4)
        self._canvas, self._axes = FigureCanvasAgg(figure), figure.subplots()
        self._cells = draw_cells(
            self._axes, arena, np.zeros(len(arena.grid)), arena.rules.max_score
        )
        self._agents = self._axes.scatter([], [], 60, "white", edgecolors="black", zorder=3)
        self._axes.set_axis_off()

    def draw(self, world: BaseWorld) -> tuple[NDArray[np.uint8], ...]:
        """One for each episode, shaped (480, 480, 3)."""
        frames = []
        for scores, places_m in zip(world.scores(), world.positions_m, strict=True):
            self._cells.set_array(scores)
            self._agents.set_offsets(places_m)
            self._axes.set_title(f"Score {scores.sum():,.0f} at {world.time_s:,.0f} s")
            self._canvas.draw()
            frames.append(np.asarray(self._canvas.buffer_rgba())[..., :3].copy())
        return tuple(frames)
