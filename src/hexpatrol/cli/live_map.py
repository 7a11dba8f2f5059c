"""The live view of a patrol in a terminal."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from rich.color import Color
from rich.live import Live
from rich.style import Style
from rich.text import Text

from hexpatrol.cli.display import console
from hexpatrol.experiments.run import Run
from hexpatrol.palette import SCORE_COLOURS, STUCK_COLOUR
from hexpatrol.world.base import BaseWorld

_FRAME_S = 0.1
_SHADES = 32
_MAX_ROWS = 40
_CAPTION_ROWS = 5
_AGENT, _STUCK = Style.parse("bold black on white"), Style.parse(f"bold white on {STUCK_COLOUR}")


class TerminalMap:
    """Each character is two square pixels, one above the other."""

    def __init__(self, run: Run, columns: int, rows: int) -> None:
        from matplotlib import colormaps

        self._run = run
        corners_m = run.arena.corners_m
        low_m, high_m = corners_m.min(axis=(0, 1)), corners_m.max(axis=(0, 1))
        self._pixel_m = float(((high_m - low_m) / (columns, 2 * rows)).max())
        self._west_m, self._north_m = low_m[0], high_m[1]
        width, height = np.ceil((high_m - low_m) / self._pixel_m / (1, 2) - 1e-9).astype(int)
        east_m = self._west_m + (np.arange(width) + 0.5) * self._pixel_m
        north_m = self._north_m - (np.arange(2 * height) + 0.5) * self._pixel_m
        self._cells = run.arena.grid.cells_at(np.stack(np.meshgrid(east_m, north_m), axis=-1))
        if graph := run.arena.graph:  # a marker may fall between two pixels
            columns_at, rows_at = ((graph.centres_m - (low_m[0], high_m[1])) / self._pixel_m).T
            self._cells[(-rows_at).astype(int), columns_at.astype(int)] = np.arange(len(graph))
        shades = colormaps[SCORE_COLOURS](np.linspace(0, 1, _SHADES))[:, :3] * 255
        self._shades = [Color.from_rgb(*shade) for shade in shades]

    def _character(self, upper: int, lower: int) -> tuple[str, Style]:
        if upper < 0:
            return (" ", Style()) if lower < 0 else ("▄", Style(color=self._shades[lower]))
        below = None if lower < 0 else self._shades[lower]
        return "▀", Style(color=self._shades[upper], bgcolor=below)

    def draw(self, world: BaseWorld, status: str) -> Text:
        rules = self._run.arena.rules
        shades = (world.scores()[0] / rules.max_score * (_SHADES - 1)).round().astype(int)
        pixels = np.where(self._cells >= 0, shades[self._cells], -1)
        rows = [
            [self._character(*pair) for pair in zip(upper, lower, strict=True)]
            for upper, lower in zip(pixels[::2].tolist(), pixels[1::2].tolist(), strict=True)
        ]
        for agent in np.flatnonzero(world.present):
            x_m, y_m = world.positions_m[0, agent]
            row = np.clip(int((self._north_m - y_m) / self._pixel_m / 2), 0, len(rows) - 1)
            column = np.clip(int((x_m - self._west_m) / self._pixel_m), 0, len(rows[0]) - 1)
            rows[row][column] = (
                ("!", _STUCK) if world.stuck[0, agent] else (f"{agent % 10}", _AGENT)
            )

        text = Text(no_wrap=True, overflow="crop")
        text.append(f"{self._run.title}\n", "bold")
        for characters in rows:
            text.append_tokens([*characters, ("\n", None)])
        text.append("0 ").append_tokens(("█", Style(color=shade)) for shade in self._shades[::2])
        text.append(f" {rules.max_score:g}   ").append("!", _STUCK).append(" stuck together\n")
        return text.append(
            f"Score {world.totals[0]:,.0f} of {len(shades) * rules.max_score:,.0f}   "
            f"step {world.step:,} of {world.steps:,}   {status}"
        )


@contextmanager
def live_map(run: Run, enabled: bool) -> Iterator[Callable[[BaseWorld, Callable[[], Any]], None]]:
    """Yield a function to call often, with the world and a way to ask for its node's health."""
    terminal = console(stderr=True)
    if not (enabled and terminal.is_terminal):
        yield lambda *_: None
        return
    rows = max(4, min(terminal.height - _CAPTION_ROWS, _MAX_ROWS))
    picture = TerminalMap(run, terminal.width, rows)
    next_s = 0.0
    with Live(console=terminal, auto_refresh=False) as live:

        def show(world: BaseWorld, health: Callable[[], Sequence[Any]]) -> None:
            nonlocal next_s
            if (start_s := time.monotonic()) >= next_s:
                live.update(picture.draw(world, health()[0].message), refresh=True)
                next_s = start_s + max(_FRAME_S, 5 * (time.monotonic() - start_s))

        yield show
