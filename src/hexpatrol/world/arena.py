"""The map of a run: area, cells and constants. Nothing in it changes or depends on the team."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from hexpatrol.arrays import Floats
from hexpatrol.errors import UserError
from hexpatrol.sites.graph import PlaceGraph
from hexpatrol.sites.options import DEFAULT_PRIORITY
from hexpatrol.sites.site import Site
from hexpatrol.world.boundary import Boundary, index_boundary
from hexpatrol.world.grid import COLUMN_PITCH, HexGrid, hexagons_m, tile
from hexpatrol.world.ground.lookout import Lookout, ideal_lookout
from hexpatrol.world.ground.patches import Patch, unseeable_patches
from hexpatrol.world.ground.spots import Spots
from hexpatrol.world.routes import Router
from hexpatrol.world.rules import Rules
from hexpatrol.world.scenario import MAX_STEPS, Priority, Rectangle, Scenario
from hexpatrol.world.site_options import site_options

PAPER_TICK_S = 1.0
PAPER_HALF_LIFE_S = 120.0
PAPER_LAP_S = 168.0
PAPER_STEPS = 200
SITE_LAPS = 4
GRAPH_S = 3_600.0
GRAPH_STEP_S = 1.0
MIN_NECK_M = 0.1


@dataclass(frozen=True, eq=False)
class Arena:
    site: Site | None  # None on a graph, and in a rectangle, where moves are clamped, not stopped
    area: shapely.Polygon
    grid: HexGrid | PlaceGraph  # the places that are scored, called cells on both
    rules: Rules
    ground: Site  # the site, or as one the scenario's rectangle or that round a graph
    lookout: Lookout | None = None  # None where only the cells are scored, as in the papers

    @property
    def graph(self) -> PlaceGraph | None:
        """The map, if it is a graph."""
        return self.grid if isinstance(self.grid, PlaceGraph) else None

    @property
    def hexes(self) -> HexGrid:
        if not isinstance(self.grid, HexGrid):
            raise AttributeError("this needs hexes, and the map is a graph")
        return self.grid

    @cached_property
    def corners_m(self) -> Floats:
        """Of each cell, or of the hexagon that marks each vertex. Shaped (cells, 6, 2)."""
        return hexagons_m(self.grid.centres_m, self.rules.hex_size_m)

    @property
    def lines_m(self) -> list[Floats]:
        """What a picture draws beside the cells: the area's rings, or a graph's edges."""
        if graph := self.graph:
            return list(graph.centres_m[graph.pairs])
        return [shapely.get_coordinates(ring) for ring in shapely.get_rings(self.area)]

    @property
    def cell_word(self) -> str:
        return "vertex" if self.graph else "cell"

    @property
    def cell_ids(self) -> Sequence[str | int]:
        return self.graph.ids if self.graph else range(len(self.grid))

    @cached_property
    def spots(self) -> Spots | None:
        """The ground that cameras are to see."""
        return Spots.of(self.ground, self.area, self.lookout) if self.lookout else None

    @cached_property
    def unseeable(self) -> list[Patch]:
        return unseeable_patches(self.spots) if self.spots else []

    @cached_property
    def boundary(self) -> Boundary:
        return index_boundary(self.area, self.rules.hex_size_m)

    @cached_property
    def router(self) -> Router:
        return Router(self.area)

    @cached_property
    def priority(self) -> Floats:
        """How many times as fast as usual each cell decays. Where zones overlap, the highest."""
        if self.graph:
            return self.graph.priority
        priority = np.ones(len(self.grid))
        for zone in sorted(self.site.priority if self.site else (), key=lambda z: z.priority):
            priority[shapely.contains_xy(zone.shape, self.grid.centres_m)] = zone.priority
        return priority

    @cached_property
    def uncovered_share(self) -> float:
        """Of the area, how much lies in no cell, and so in no figure of the cells."""
        if self.graph:
            return 0.0
        ground, size_m = self.ground.area, self.rules.hex_size_m
        inner = shapely.contains_xy(self.area.buffer(-size_m), self.grid.centres_m)
        edge_hexes = shapely.union_all(shapely.polygons(self.corners_m[~inner]))
        covered_m2 = inner.sum() * COLUMN_PITCH * size_m**2 + edge_hexes.intersection(ground).area
        return max(0.0, round(float(1 - covered_m2 / ground.area), 9))

    @cached_property
    def _triangles_m(self) -> Floats:
        triangles = shapely.constrained_delaunay_triangles(self.area)
        return shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, :3]

    def points_from_draws(self, uniforms: Floats) -> Floats:
        """Turn rows of three uniform draws into points spread evenly over the area."""
        if self.site is None:
            return uniforms[:, :2] * self.area.bounds[2:]
        sides = self._triangles_m[:, 1:] - self._triangles_m[:, :1]
        areas = np.cumsum(np.abs(np.linalg.det(sides)))
        triangle = np.searchsorted(areas, uniforms[:, 2] * areas[-1])
        shares = uniforms[:, :2]
        shares = np.where(shares.sum(axis=1, keepdims=True) > 1, 1 - shares, shares)
        return self._triangles_m[triangle, 0] + (shares[:, :, None] * sides[triangle]).sum(axis=1)

    def omissions(self) -> dict[str, Any]:
        """What no figure of a run here counts. Every summary says it."""
        left_out = list(self.site.left_out) if self.site else []
        omitted = {"uncovered_share": self.uncovered_share, "left_out": left_out}
        if self.spots:
            omitted["unseeable_share"] = float((~self.spots.seeable).mean())
            omitted["unseeable"] = [patch.to_json(self.ground.frame) for patch in self.unseeable]
        return omitted

    def episode_steps(self, scenario: Scenario) -> int:
        if scenario.duration_s:
            if (steps := scenario.duration_s / self.rules.step_s) > MAX_STEPS:
                raise UserError(f"duration_s: that is past the limit of {MAX_STEPS:,} steps")
            return max(math.ceil(steps - 1e-9), 1)
        lap_steps = self.lap_steps(scenario.agents) if self.site or self.graph else 0
        least_steps = GRAPH_S / self.rules.step_s if self.graph else PAPER_STEPS
        # A run no longer than a limit cannot miss it.
        limits_s = [self.ground.revisit_s or 0, *(z.revisit_s or 0 for z in self.ground.watched)]
        limit_steps = min(2 * max(limits_s) / self.rules.step_s, MAX_STEPS) if self.lookout else 0
        steps = max(least_steps, SITE_LAPS * lap_steps, limit_steps)
        return scenario.steps or min(math.ceil(steps), MAX_STEPS)

    def lap_steps(self, agents: int) -> float:
        """Roughly how long a team takes to visit every cell once."""
        return (_lap_m(self.graph) / self.rules.step_m if self.graph else len(self.grid)) / agents


def _lap_m(graph: PlaceGraph) -> float:
    """Most closed walks go along most of their edges twice."""
    return 2 * len(graph) * graph.edge_m


def _tile_rectangle(rectangle: Rectangle, size_m: float) -> tuple[shapely.Polygon, HexGrid]:
    area = shapely.box(0, 0, rectangle.width_m, rectangle.height_m)
    if rectangle.columns is None or rectangle.rows is None:
        tiling = tile(area.bounds, size_m, rectangle.origin_m)
        return area, HexGrid.choose(tiling, shapely.intersects_xy(area, tiling.centres_m))
    counts = np.array([rectangle.columns, rectangle.rows])
    far_m = rectangle.origin_m + counts * size_m * np.array([COLUMN_PITCH, 1])
    bounds_m = [*np.minimum(rectangle.origin_m, 0), *np.maximum(far_m, area.bounds[2:])]
    tiling = tile(bounds_m, size_m, rectangle.origin_m)
    chosen = ((tiling.coordinates >= 0) & (tiling.coordinates < counts)).all(axis=1)
    return area, HexGrid.choose(tiling, np.asarray(chosen))


def _tile_site(site: Site, size_m: float) -> tuple[shapely.Polygon, HexGrid]:
    if site.area.is_empty:
        raise UserError(f"{site.name}: the site has no cells: no-fly zones cover all of it")
    tiling = tile(site.area.bounds, size_m, (0.0, 0.0))
    grid = HexGrid.choose(tiling, shapely.contains_xy(site.area, tiling.centres_m))
    parts = [
        part
        for part in shapely.get_parts(site.area)
        if shapely.contains_xy(part, grid.centres_m).any()
    ]
    if not parts:
        raise UserError(
            f"{site.name}: the site has no cells: no centre of a {size_m:g} m hex lies in its "
            f"{site.area.area:,.0f} m². Use a smaller hex size."
        )
    if len(parts) > 1:
        sizes = ", ".join(f"{size:,.0f} m²" for size in sorted(shapely.area(parts))[::-1][:5])
        raise UserError(
            f"{site.name}: the area falls into {len(parts)} separate parts ({sizes}), and no agent "
            "may leave it to reach another. Join them with a corridor, or choose one with --part N."
        )
    neck_m = min(MIN_NECK_M, size_m / 10)
    cores = shapely.get_parts(parts[0].buffer(-neck_m / 2))
    if sum(shapely.contains_xy(core, grid.centres_m).any() for core in cores) > 1:
        raise UserError(
            f"{site.name}: the area's parts are joined only by a neck narrower than {neck_m:g} m, "
            "which no agent can pass. Widen it, or cut it and choose a side with --part N."
        )
    return parts[0], grid


def rectangle_site(scenario: Scenario) -> Site:
    area = shapely.box(0, 0, scenario.area.width_m, scenario.area.height_m)
    return Site("area", area, revisit_s=scenario.revisit_s)


def has_limits(site: Site) -> bool:
    return bool(site.revisit_s or site.watched)


def _lookout_for_limits(scenario: Scenario, ground: Site) -> Lookout | None:
    if not has_limits(ground):
        return None
    lookout = ideal_lookout(scenario, ground)
    [(camera, layer_m)] = lookout.views
    cure = f"Give a {'lower altitude' if scenario.altitude_m else 'smaller hex size'}"
    camera.check_sharp(layer_m, "revisit: agents", cure)
    return lookout


def build_arena(scenario: Scenario, site: Site | None, lookout: Lookout | None = None) -> Arena:
    """Tile `site` or, without one, the scenario's rectangle.

    Without a `lookout`, a revisit limit brings that of ideal agents.
    """
    size_m, ground = scenario.tile_size_m, site or rectangle_site(scenario)
    if site is None:
        area, grid = _tile_rectangle(scenario.area, size_m)
        if not len(grid):
            raise UserError(f"the area has no cells: no centre of a {size_m:g} m hex lies in it")
        tick_s, half_life_s = PAPER_TICK_S, PAPER_HALF_LIFE_S
    else:
        area, grid = _tile_site(site, size_m)
        tick_s = size_m / (scenario.speed_m_s * scenario.ticks_per_step)
        # As in the paper, relative to one agent's lap. No team size enters, so teams compare.
        half_life_s = PAPER_HALF_LIFE_S * len(grid) * size_m / scenario.speed_m_s / PAPER_LAP_S
    rules = Rules(
        hex_size_m=size_m,
        speed_m_s=scenario.speed_m_s,
        tick_s=scenario.tick_s or tick_s,
        ticks_per_step=scenario.ticks_per_step,
        gain=scenario.gain,
        max_score=scenario.max_score,
        obstacle_value=scenario.obstacle_value,
        half_life_s=scenario.half_life_s or half_life_s,
    )
    shapely.prepare(area)
    return Arena(site, area, grid, rules, ground, lookout or _lookout_for_limits(scenario, ground))


def graph_arena(scenario: Scenario, graph: PlaceGraph) -> Arena:
    assert scenario.site is not None
    if scenario.radio_range_m is not None and not graph.placed:
        raise UserError(f"radio_range_m: the vertices of {scenario.site.name} have no x and y")
    speed_m_s, marker_m = scenario.speed_m_s, graph.marker_m
    half_life_s = PAPER_HALF_LIFE_S * _lap_m(graph) / speed_m_s / PAPER_LAP_S
    rules = Rules(
        hex_size_m=marker_m,
        speed_m_s=speed_m_s,
        tick_s=scenario.tick_s or min(GRAPH_STEP_S, graph.edge_m / speed_m_s),
        ticks_per_step=1,
        gain=scenario.max_score,
        max_score=scenario.max_score,
        obstacle_value=scenario.obstacle_value,
        half_life_s=scenario.half_life_s or half_life_s,
    )
    low_m, high_m = graph.centres_m.min(axis=0), graph.centres_m.max(axis=0)
    area = shapely.box(*low_m - marker_m, *high_m + marker_m)
    return Arena(None, area, graph, rules, Site(scenario.site.name, area))


def _read_graph(path: Path, priorities: Sequence[Priority]) -> PlaceGraph:
    from hexpatrol.sites.formats.graphs import read_graph

    graph = read_graph(path)
    priority = graph.priority.copy()
    for vertex in priorities:
        if (name := vertex.name.strip()) not in graph.ids:
            raise UserError(f"priority: {path.name} has no vertex {name!r:.40}")
        priority[graph.ids.index(name)] = vertex.factor or DEFAULT_PRIORITY
    return replace(graph, priority=priority)


def read_site(scenario: Scenario) -> Site | None:
    if scenario.site is None:
        return None
    from hexpatrol.sites.assembly import load_site

    return load_site(site_options(scenario))


def load_arena(scenario: Scenario) -> Arena:
    """Read the scenario's site files, if it has any, and tile the area."""
    if scenario.site and scenario.on_graph:
        return graph_arena(scenario, _read_graph(scenario.site, scenario.priority))
    return build_arena(scenario, read_site(scenario))
