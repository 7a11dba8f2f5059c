"""What RViz shows of a patrol, as markers."""

from collections.abc import Collection, Sequence

import numpy as np
import shapely
from geometry_msgs.msg import Point
from matplotlib import colormaps
from matplotlib.colors import LinearSegmentedColormap
from scipy.ndimage import maximum_filter, uniform_filter
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker

from hexpatrol.arrays import Floats
from hexpatrol.nodes.markers import colour, marker, points, text
from hexpatrol.palette import RELIEF_COLOURS, SCORE_COLOURS, STUCK_COLOUR
from hexpatrol.sites.terrain.heights import HeightMap
from hexpatrol.world.arena import Arena
from hexpatrol.world.base import BaseWorld

# Hexagons cost twelve points each. Past this many cells, each is too small to show its shape.
MAX_HEXAGONS = 7_000
MAX_TERRAIN_SQUARES = 2_500
_LIFT_SHARE = 0.05  # in the air, the parts of a drone need only keep their order
_SHADES = 64
_FAN = [0, 1, 2, 0, 2, 3, 0, 3, 4, 0, 4, 5]
_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 0], [1, 1], [0, 1]])
_DART = np.array([[1.0, 0], [-0.8, 0.7], [-0.4, 0], [1.0, 0], [-0.4, 0], [-0.8, -0.7]])
_WHITE, _BLACK, _GREY = colour("#FFFFFF"), colour("#000000"), colour("#909090")
_STUCK = colour(STUCK_COLOUR)


def _moved(places_m: Floats, offsets_m: Floats) -> Floats:
    """East and north, for places with or without a z."""
    widths = [(0, 0)] * (offsets_m.ndim - 1) + [(0, places_m.shape[-1] - 2)]
    return places_m + np.pad(offsets_m, widths)


class Scene:
    def __init__(self, arena: Arena) -> None:
        self._arena = arena
        self._low_m = arena.corners_m.min(axis=(0, 1))
        self._high_m = arena.corners_m.max(axis=(0, 1))
        self._unit_m = float((self._high_m - self._low_m).max()) / 100
        self._layer_m = min(self._unit_m, 1.0)
        shades = colormaps[SCORE_COLOURS](np.linspace(0, 1, _SHADES)).tolist()
        self._shades = [ColorRGBA(r=r, g=g, b=b, a=a) for r, g, b, a in shades]
        self._ground = HeightMap.level()
        terrain: list[Marker] = []
        if arena.lookout and arena.ground.terrain:
            self._ground, terrain = self._terrain(arena.lookout.relief.surface)
        self._cells = self._cell_marker()
        self._fixed = [*terrain, self._boundary(), *self._legend()]

    def _draped(self, places_m: Floats, above_m: float = 0.0) -> list[Point]:
        """A place with a z of its own keeps it, unless that would hide it in the picture."""
        places_m = places_m.reshape(-1, places_m.shape[-1])
        heights_m = self._ground.at(places_m[:, :2]) + above_m
        if places_m.shape[1] == 3:
            heights_m = np.maximum(heights_m, places_m[:, 2] + _LIFT_SHARE * above_m)
        return points(places_m[:, :2].tolist(), heights_m.tolist())

    def _at(self, place_m: Sequence[float] | Floats, above_m: float = 0.0) -> tuple[float, ...]:
        [point] = self._draped(np.array(place_m), above_m)
        return point.x, point.y, point.z

    def _faces(
        self, group: str, index: int, xy_m: Floats, above_m: float, tints: list[ColorRGBA]
    ) -> Marker:
        """Triangles with a colour each, which RViz draws unlit and so true."""
        faces = marker(group, index, Marker.TRIANGLE_LIST, 1.0, _WHITE)
        faces.points, faces.colors = self._draped(xy_m, above_m), tints
        faces.action = Marker.ADD if tints else Marker.DELETE
        return faces

    def _terrain(self, surface: HeightMap) -> tuple[HeightMap, list[Marker]]:
        """The ground that all else is draped on, and its picture. Unknown ground is a hole."""
        low_m, high_m = self._low_m - 3 * self._unit_m, self._high_m + 3 * self._unit_m
        pitch_m = float((high_m - low_m).max() / np.sqrt(MAX_TERRAIN_SQUARES))
        columns, rows = np.ceil((high_m - low_m) / pitch_m - 1e-9).astype(int)
        coarse = HeightMap(low_m[0], low_m[1], pitch_m, np.zeros((rows + 1, columns + 1)))
        heights_m = surface.at(coarse.nodes_m)
        # A gap in the heights must not lose a marker.
        ground = coarse._replace(heights_m=np.nan_to_num(heights_m, nan=np.nanmin(heights_m)))
        row, column = np.indices((rows, columns)).reshape(2, -1, 1)
        corners = (row + _SQUARE[:, 1]).reshape(-1, 3), (column + _SQUARE[:, 0]).reshape(-1, 3)
        known = np.isfinite(heights_m[corners]).all(axis=1)
        corners = corners[0][known], corners[1][known]
        shares = (ground.heights_m - ground.heights_m.min()) / max(np.ptp(ground.heights_m), 1)
        colours = LinearSegmentedColormap.from_list("relief", RELIEF_COLOURS)(shares)[..., :3]
        shades = (0.8 * colours * ground.lit[..., None])[corners].mean(axis=1).clip(0, 1)
        mesh = marker("terrain", 0, Marker.TRIANGLE_LIST, 1.0, _WHITE)
        mesh.colors = [ColorRGBA(r=r, g=g, b=b, a=1.0) for r, g, b in shades.tolist()]
        # A cell is flat between its corners, so the picture sinks where it would show through one.
        reach = 2 * int(np.ceil(self._arena.rules.hex_size_m / pitch_m / 2)) + 1
        bulges_m = ground.heights_m - uniform_filter(ground.heights_m, reach, mode="nearest")
        sunk_m = ground.heights_m - 2 * maximum_filter(np.abs(bulges_m), 3) - self._layer_m
        mesh.points = points(
            ground.nodes_m[corners].reshape(-1, 2).tolist(), sunk_m[corners].ravel().tolist()
        )
        return ground, [mesh]

    def _cell_marker(self) -> Marker:
        grid = self._arena.grid
        if len(grid) > MAX_HEXAGONS:
            cells = marker("cells", 0, Marker.POINTS, self._arena.rules.hex_size_m, _WHITE)
            cells.points = self._draped(grid.centres_m)
            return cells
        centres_m = grid.centres_m[:, None]
        shrunk_m = centres_m + (0.96 if len(grid) < 1_000 else 1) * (
            self._arena.corners_m - centres_m
        )
        return self._faces("cells", 0, shrunk_m[:, _FAN], 0.0, [_WHITE])

    def _boundary(self) -> Marker:
        lines = marker("boundary", 0, Marker.LINE_LIST, 0.4 * self._unit_m, _WHITE)
        arena = self._arena
        pitch_m = max(self._ground.pitch_m, arena.area.length / MAX_TERRAIN_SQUARES)
        above_m = -self._layer_m if arena.graph else self._layer_m  # edges run under their vertices
        for line_m in arena.lines_m:
            if arena.ground.terrain:
                line_m = shapely.get_coordinates(shapely.LineString(line_m).segmentize(pitch_m))
            lines.points.extend(self._draped(np.repeat(line_m, 2, axis=0)[1:-1], above_m))
        return lines

    def _legend(self) -> list[Marker]:
        unit_m = self._unit_m
        left_m, bottom_m = self._high_m[0] + 4 * unit_m, self._low_m[1]
        rungs = np.stack([np.zeros(_SHADES), np.arange(_SHADES)], axis=1)[:, None]
        bar_m = (_SQUARE + rungs) * (3 * unit_m, 30 * unit_m / _SHADES) + (left_m, bottom_m)
        legend = [self._faces("legend", 0, bar_m, 0.0, [s for s in self._shades for _ in range(2)])]
        for index, (score, height) in enumerate([(0, -2.5), (self._arena.rules.max_score, 32.5)]):
            at_m = self._at((left_m + 1.5 * unit_m, bottom_m + height * unit_m))
            legend.append(text("legend", index + 1, f"{score:g}", at_m, 3 * unit_m, _WHITE))
        return legend

    def markers(
        self, world: BaseWorld, yaws_rad: Floats, trails_m: Floats, troubled: Collection[int]
    ) -> list[Marker]:
        """`trails_m` is shaped (steps, agents, 2 or 3), and ends on the agents' positions."""
        shades = (world.scores()[0] / self._arena.rules.max_score * (_SHADES - 1)).round()
        repeats = 4 if self._cells.type == Marker.TRIANGLE_LIST else 1
        self._cells.colors = [self._shades[s] for s in shades.astype(int).repeat(repeats).tolist()]
        return [
            self._cells,
            *self._fixed,
            self._trails(trails_m),
            self._stalks(trails_m[-1]),
            *self._agents(world, trails_m[-1], yaws_rad, troubled),
            self._caption(world),
        ]

    def _trails(self, trails_m: Floats) -> Marker:
        lines = marker("trails", 0, Marker.LINE_LIST, 0.3 * self._unit_m, _BLACK)
        legs_m = np.stack([trails_m[:-1], trails_m[1:]], axis=2).reshape(-1, 2, trails_m.shape[2])
        legs_m = legs_m[np.isfinite(legs_m).all(axis=(1, 2))]
        lines.points = self._draped(legs_m, 2 * self._layer_m)
        lines.action = Marker.ADD if lines.points else Marker.DELETE
        return lines

    def _stalks(self, positions_m: Floats) -> Marker:
        """From each drone to the ground, to show its height and its place from any side."""
        lines = marker("heights", 0, Marker.LINE_LIST, 0.15 * self._unit_m, _WHITE)
        if positions_m.shape[1] == 3:
            tops_m = positions_m[np.isfinite(positions_m[:, 0])]
            ends = zip(self._draped(tops_m[:, :2]), self._draped(tops_m), strict=True)
            lines.points = [end for pair in ends for end in pair]
        lines.action = Marker.ADD if lines.points else Marker.DELETE
        return lines

    def _agents(
        self, world: BaseWorld, positions_m: Floats, yaws_rad: Floats, troubled: Collection[int]
    ) -> list[Marker]:
        size_m = self._unit_m * min(2.6, 12 / len(yaws_rad) ** 0.5)
        shown = np.flatnonzero(np.isfinite(positions_m[:, 0]))
        turned = (_DART[:, 0] + 1j * _DART[:, 1]) * np.exp(1j * yaws_rad[shown, None])
        darts_m = size_m * np.stack([turned.real, turned.imag], axis=-1)
        centres_m = positions_m[shown, None]
        fills = [_GREY if agent in troubled else _WHITE for agent in shown for _ in range(2)]

        # Shape and words mark the stuck, so that it does not rest on colour alone.
        stuck_m = positions_m[world.stuck[0] & world.present, None, None]
        angles = np.linspace(0, 2 * np.pi, 17)
        rim = np.stack([np.cos(angles), np.sin(angles)], axis=1)
        discs_m = _moved(stuck_m, 2 * size_m * np.stack([0 * rim[1:], rim[:-1], rim[1:]], axis=1))
        made = [
            self._faces("stuck", 0, discs_m, 3 * self._layer_m, [_STUCK] * (16 * len(discs_m))),
            self._faces(
                "agents",
                0,
                _moved(centres_m, 1.4 * darts_m),
                4 * self._layer_m,
                [_BLACK] * len(fills),
            ),
            self._faces("agents", 1, _moved(centres_m, darts_m), 5 * self._layer_m, fills),
        ]
        return made + self._labels(world, positions_m, size_m, troubled)

    def _labels(
        self, world: BaseWorld, positions_m: Floats, size_m: float, troubled: Collection[int]
    ) -> list[Marker]:
        """White on black. Level agents in one hex share a label, or theirs would overlap."""
        together: dict[int, list[int]] = {}
        for agent in np.flatnonzero(np.isfinite(positions_m[:, 0])).tolist():
            level = world.present[agent] and positions_m.shape[1] == 2
            hex_number = int(world.hexes[0, agent]) if level else -1 - agent
            together.setdefault(hex_number, []).append(agent)
        groups = {group[0]: group for group in together.values()}
        labels, plates_m = [], []
        for agent in range(len(positions_m)):
            group = groups.get(agent, [])
            words = "+".join(map(str, group)) + ":STUCK" * bool(world.stuck[0, group].any())
            words += ":NO-ACTION" * any(member in troubled for member in group)
            at_m = np.zeros(2)
            if group:
                at_m = positions_m[group][positions_m[group, 1].argmax()]
                at_m = _moved(at_m, np.array([0, 2.6 * size_m]))
                extent_m = size_m * np.array([0.4 + 0.8 * len(words), 1.5])
                plates_m.append(_moved(at_m, (_SQUARE - 0.5) * extent_m))
            label = text(
                "labels", agent, words, self._at(at_m, 7 * self._layer_m), 1.3 * size_m, _WHITE
            )
            label.action = Marker.ADD if group else Marker.DELETE
            labels.append(label)
        tints = [_BLACK] * (2 * len(plates_m))
        corners_m = np.reshape(plates_m, (-1, positions_m.shape[1]))
        return [*labels, self._faces("labels", -1, corners_m, 6 * self._layer_m, tints)]

    def _caption(self, world: BaseWorld) -> Marker:
        most = len(self._arena.grid) * self._arena.rules.max_score
        words = f"Score {world.totals[0]:,.0f} of {most:,.0f} at {world.time_s:,.0f} s"
        if stuck := int(world.stuck.sum()):
            words += f", {stuck} stuck together"
        at_m = self._at(
            ((self._low_m[0] + self._high_m[0]) / 2, self._high_m[1] + 6 * self._unit_m)
        )
        caption = text("total_score", 0, words, at_m, 3.5 * self._unit_m, _WHITE)
        caption.scale.x = 1.2 * self._unit_m  # RViz 2 takes the width of a space from here
        return caption
