"""Where a fleet may fly: the area, the pads, and the ways between them."""

import math
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from itertools import combinations, pairwise, product

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from hexpatrol.arrays import Ints
from hexpatrol.errors import UserError
from hexpatrol.flight.fence import Boundary
from hexpatrol.flight.fleet import Fleet, Limits, Vehicle
from hexpatrol.flight.motion import Point
from hexpatrol.flight.terrain import PAD_ZONE_M, fit_relief, overflying, tie_bound_m
from hexpatrol.sites.geo import GeoFrame
from hexpatrol.sites.site import Site
from hexpatrol.world.arena import Arena
from hexpatrol.world.ground.relief import Relief
from hexpatrol.world.routes import Router

PAD_ROOM_M = 2.0  # beyond the separation between pads, and beyond the margin to a zone
_ROUTE_ROOM_M = 3.0  # routes keep this much further from an edge than they must, where they can
_CUT_OFF_SHARE = 0.02
_DISTANCE_GRIDS_M = 10.0, 2.0  # the finer is for the edge of the region
_STEP = np.linspace(-0.5, 0.5, 5)
_WAYS_KEPT = 20_000


def farthest_m(region: BaseGeometry, point: tuple[float, float]) -> float:
    return max(math.dist(corner, point) for corner in shapely.get_coordinates(region))


def obstacle_room_m(limits: Limits) -> float:
    """Between a pad and an obstacle that is overflown."""
    return max(PAD_ZONE_M, limits.fence_margin_m + PAD_ROOM_M)


def _inset(shape: BaseGeometry, distance_m: float) -> BaseGeometry:
    return shape.buffer(-distance_m, quad_segs=2).simplify(0.2)


def _largest_part(shape: BaseGeometry) -> shapely.Polygon:
    return max(shapely.get_parts(shape), key=lambda part: part.area, default=shapely.Polygon())


class Airspace:
    """`area` is for the patrol, and `region` for the whole flight. Holes are no-fly zones."""

    def __init__(
        self,
        area: BaseGeometry,
        no_fly: BaseGeometry,
        pads: Sequence[Point],
        limits: Limits,
        names: Sequence[str] = (),
    ) -> None:
        self.pads: list[Point] = [(float(x), float(y)) for x, y in pads]
        self.limits, self.relief = limits, Relief.flat()
        self.heights_from_file = [False] * len(pads)  # of each pad: nobody has measured it
        self.tie_m: float | None = None  # how far the terrain's file may be from a pad
        self.pad_floors_m = [0.0] * len(pads)  # the floor's height at each
        self._pad_heights_m: list[float] = []
        self._names = names or [f"vehicle {index}" for index in range(len(pads))]
        rings = [ring for part in shapely.get_parts(area) for ring in part.interiors]
        self.no_fly = shapely.union_all([no_fly, *map(shapely.Polygon, rings)])
        self.area = area.difference(self.no_fly)
        self._inner = self._reachable_part()
        self._check_pads()

        ways = [self._way_in(index) for index in range(len(self.pads))]
        self._entries = [way[-1] for way in ways]
        # Wide enough to pass a team-mate that climbs from its pad.
        half_width_m = limits.fence_margin_m + limits.separation_m + PAD_ROOM_M
        corridors = [
            shapely.LineString(way).buffer(half_width_m, cap_style="square", join_style="bevel")
            for way in ways
            if len(way) > 1
        ]
        self.region = shapely.union_all([self.area, *corridors]).difference(self.no_fly)
        self.area_boundary, self.region_boundary = Boundary(self.area), Boundary(self.region)
        self._ways_home: dict[tuple[int, Point], list[Point]] = {}
        self._patrol_ways: dict[tuple[Point, Point], list[Point]] = {}

    @classmethod
    def of(cls, site: Site, fleet: Fleet) -> "Airspace":
        pads = [_pad_position(vehicle, site.frame) for vehicle in fleet.vehicles]
        site = overflying(site, fleet.lowest_layer_m)
        no_fly = shapely.union_all([zone.shape for zone in site.no_fly])
        names = [vehicle.name for vehicle in fleet.vehicles]
        return cls(site.outline, no_fly, pads, fleet.limits, names).over(site, fleet)

    def over(self, site: Site, fleet: Fleet) -> "Airspace":
        """The same ways, over a site's terrain and the obstacles that are overflown."""
        room_m = obstacle_room_m(self.limits)
        for (name, pad), zone in product(zip(self._names, self.pads, strict=True), site.overflown):
            if zone.shape.distance(shapely.Point(pad)) < room_m:
                raise UserError(f"{name}: its pad is within {room_m:g} m of '{zone.name}'")
        airspace, site = copy(self), site.covering(self.region)
        airspace.relief, airspace._pad_heights_m = fit_relief(site, self.region, fleet, self.pads)
        if site.terrain:
            airspace.pad_floors_m = airspace.relief.floor.at(self.pads).tolist()
            airspace.heights_from_file = [not vehicle.pad.surveyed for vehicle in fleet.vehicles]
            airspace.tie_m = tie_bound_m(site.terrain)
        return airspace

    def settled(self, fleet: Fleet) -> Fleet:
        """The fleet, with the datum and the pads' heights that it leaves to the terrain."""
        if self.relief.datum_amsl_m is None:
            return fleet
        vehicles = tuple(
            vehicle.model_copy(update={"pad": vehicle.pad.model_copy(update={"height_m": m})})
            for vehicle, m in zip(fleet.vehicles, self._pad_heights_m, strict=True)
        )
        changes = {"vehicles": vehicles, "datum_amsl_m": self.relief.datum_amsl_m}
        return fleet.model_copy(update=changes)

    def prepare(self) -> None:
        """Do the slow part of routing now, not between two set-points."""
        for router in (*self._routers, *self._area_routers, self._within_margin):
            router.prepare()

    def entry(self, index: int) -> Point:
        """Where a vehicle's way from its pad joins the area."""
        return self._entries[index]

    def route(self, start: Point, goal: Point) -> list[Point]:
        """The waypoints after `start`, around the no-fly zones. They end on the goal."""
        return self._route(self._routers, start, goal)

    def _route(self, routers: list[Router], start: Point, goal: Point) -> list[Point]:
        for router in routers:
            ends = router.inside(np.array([start, goal]))
            moved = ends[0].tolist() != list(start)
            if not moved or self.region.covers(shapely.LineString([start, ends[0]])):
                path = router.path(ends[0], ends[1]).tolist()
                if path and math.dist(path[-1], goal) < self.limits.fence_margin_m + _ROUTE_ROOM_M:
                    return [*((x, y) for x, y in path[:-1]), goal]
        return [goal]  # from outside the region: the fence leads back in first

    def patrol_way(self, start: Point, goal: Point) -> list[Point]:
        """The waypoints after `start` to `goal`, or as near to it as the fence margin allows."""
        if (way := self._patrol_ways.get((start, goal))) is None:
            ends = self._within_margin.inside(np.array([start, goal]))
            way = [(float(ends[1, 0]), float(ends[1, 1]))]
            if not self._area_routers[-1].clear(*ends):
                way = self._route(self._area_routers, start, way[0])
            if len(self._patrol_ways) > _WAYS_KEPT:
                self._patrol_ways.clear()
            self._patrol_ways[start, goal] = way
        return way

    def nearest_safe(self, point: Point) -> Point:
        """The nearest place in the area at which the fence margin lets a vehicle stay."""
        x, y = self._within_margin.inside(np.array([point], float))[0].tolist()
        return x, y

    def legs_home_m(self, index: int, position: Point) -> list[Point]:
        """The legs of the route to a pad, east and north, from about this position."""
        # From a point of a grid, so that the answer does not depend on who asked before.
        for grid_m in _DISTANCE_GRIDS_M:
            start = grid_m * round(position[0] / grid_m), grid_m * round(position[1] / grid_m)
            if self.region_boundary.holds(*start):
                break
        if (index, start) not in self._ways_home:
            route = [start, *self.route(start, self.pads[index])]
            legs = [(bx - ax, by - ay) for (ax, ay), (bx, by) in pairwise(route)]
            self._ways_home[index, start] = legs
        return self._ways_home[index, start]

    def distance_home_m(self, index: int, position: Point) -> float:
        return sum(math.hypot(*leg) for leg in self.legs_home_m(index, position))

    def out_of_reach(self, arena: Arena) -> Ints:
        """The cells that a drone misses, as it keeps off the fence and rounds its corners."""
        reach, grid = self._within_margin.area, arena.grid
        cells = np.flatnonzero(~shapely.contains_xy(reach, grid.centres_m))
        centres, rings = shapely.points(grid.centres_m[cells]), shapely.get_rings(reach)
        edges = rings[shapely.distance(centres[:, None], rings).argmin(axis=1), None]
        # As a follower does, take the mean of the way over one step's length.
        along_m = shapely.line_locate_point(edges, centres[:, None]) + arena.rules.step_m * _STEP
        way = shapely.line_interpolate_point(edges, along_m % shapely.length(edges))
        passed_m = shapely.get_coordinates(way).reshape(len(cells), len(_STEP), 2).mean(axis=1)
        return cells[grid.cells_at(passed_m) != cells]

    def straight_returns_stay_inside(self) -> bool:
        """Whether the line from anywhere in the area to each pad stays in the region."""
        hull = shapely.union_all([self.area, shapely.MultiPoint(self.pads)]).convex_hull
        return bool(self.region.buffer(0.01).covers(hull))

    @cached_property
    def _within_margin(self) -> Router:
        return Router(_largest_part(_inset(self.area, self.limits.fence_margin_m)))

    @cached_property
    def _routers(self) -> list[Router]:
        return self._routers_in(self.region)

    @cached_property
    def _area_routers(self) -> list[Router]:
        return self._routers if self.area.equals(self.region) else self._routers_in(self.area)

    def _routers_in(self, shape: BaseGeometry) -> list[Router]:
        margin_m = self.limits.fence_margin_m
        insets = [_inset(shape, gap) for gap in (margin_m + _ROUTE_ROOM_M, margin_m - 1)]
        return [Router(_largest_part(inset)) for inset in insets if not inset.is_empty]

    def _reachable_part(self) -> shapely.Polygon:
        margin_m = self.limits.fence_margin_m
        inset = _inset(self.area, margin_m + 1)
        inner = _largest_part(inset)
        if inner.is_empty:
            raise UserError(f"the area is too narrow to fly {margin_m:g} m inside its boundary")
        if inset.area - inner.area > _CUT_OFF_SHARE * inset.area:
            raise UserError(
                f"{1 - inner.area / inset.area:.0%} of the area lies beyond a gap narrower than "
                f"{2 * (margin_m + 1):g} m, which no drone may pass with a fence margin of "
                f"{margin_m:g} m. Widen the gap, or patrol each part by itself."
            )
        return inner

    def _check_pads(self) -> None:
        limits = self.limits
        for name, pad in zip(self._names, map(shapely.Point, self.pads), strict=True):
            if (distance_m := self.area.distance(pad)) > limits.max_pad_distance_m:
                raise UserError(
                    f"{name}: its pad is {distance_m:,.0f} m from the area, past the limit of "
                    f"{limits.max_pad_distance_m:g} m. Check the pad's lat and lon."
                )
            if self.no_fly.distance(pad) < limits.fence_margin_m + PAD_ROOM_M:
                raise UserError(
                    f"{name}: its pad is in a no-fly zone, or within "
                    f"{limits.fence_margin_m + PAD_ROOM_M:g} m of one"
                )
        for first, second in combinations(range(len(self.pads)), 2):
            distance_m = math.dist(self.pads[first], self.pads[second])
            if distance_m < limits.separation_m + PAD_ROOM_M:
                raise UserError(
                    f"the pads of {self._names[first]} and {self._names[second]} are "
                    f"{distance_m:.1f} m apart, and need {limits.separation_m + PAD_ROOM_M:g} m"
                )

    def _way_in(self, index: int) -> list[Point]:
        """From a pad to the nearest point well inside the area."""
        pad = self.pads[index]
        if self._inner.covers(shapely.Point(pad)):
            return [pad]
        entry = shapely.shortest_line(self._inner, shapely.Point(pad)).coords[0]
        margin_m = self.limits.fence_margin_m
        if not self.no_fly.distance(shapely.LineString([pad, entry])) < margin_m + 0.5:
            return [pad, entry]
        around = shapely.union_all([self.area, shapely.MultiPoint(self.pads)]).envelope
        around = around.buffer(self.limits.max_pad_distance_m, join_style="mitre")
        for part in shapely.get_parts(around - self.no_fly.buffer(margin_m + 0.5, quad_segs=2)):
            if part.contains(shapely.Point(pad)) and part.intersects(self._inner):
                router = Router(part)
                path = router.path(*router.inside(np.array([pad, entry]))).tolist()
                if path and math.dist(path[-1], entry) < 1:
                    return [pad, *((x, y) for x, y in path)]
        raise UserError(f"{self._names[index]}: no-fly zones cut its pad off from the area")


def _pad_position(vehicle: Vehicle, frame: GeoFrame | None) -> Point:
    pad = vehicle.pad
    if pad.x is not None and pad.y is not None:
        return pad.x, pad.y
    if frame is None:
        raise UserError(f"{vehicle.name}: a pad's lat and lon need a real site: give x and y")
    assert pad.lat is not None and pad.lon is not None
    x, y = frame.to_metres(pad.lat, pad.lon).tolist()
    return x, y
