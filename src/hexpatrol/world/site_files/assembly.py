"""Puts a scenario's site, no-fly and priority files together."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from hexpatrol.errors import UserError
from hexpatrol.world.geo import GeoFrame
from hexpatrol.world.scenario import DEFAULT_PRIORITY, Scenario
from hexpatrol.world.site import Site, Zone
from hexpatrol.world.site_files.formats import read_drawing
from hexpatrol.world.site_files.projection import join, polygons_of, project, rough_bounds
from hexpatrol.world.site_files.roles import UNSETTLED, listing, named, settle_site, settle_zones
from hexpatrol.world.site_files.shapes import Circle, Role, Shape, clean_name

MAX_SITE_VERTICES = 5_000
MAX_EXTENT_M = 100_000
# Zones outside the area are kept this far out, since pads and the ways to them may lie there.
ZONE_REACH_M = 10_000
_FAR_SIDE_M = 10_000_000
_OVERLAP_M2 = 0.01


@dataclass(frozen=True)
class Reading:
    site: Site
    notes: tuple[str, ...]  # what the files hold that is not used


def load_site(scenario: Scenario) -> Site:
    return read_site(scenario).site


def read_site(scenario: Scenario) -> Reading:
    if scenario.site is None:
        raise UserError("this needs a site: give --site FILE")
    path = scenario.site
    drawing = read_drawing(path)
    with _in_file(path):
        shapes = settle_site(drawing.shapes, scenario)
        frame, outline = _outline(shapes)
    files = [(path, replace(drawing, shapes=shapes))]
    for role, paths in ((Role.NO_FLY, scenario.no_fly), (Role.PRIORITY, scenario.priority_zones)):
        for zone_path in paths:
            drawing = read_drawing(zone_path)
            files.append((zone_path, replace(drawing, shapes=settle_zones(drawing.shapes, role))))

    zones = _Zones(frame, outline, scenario)
    for file_path, drawing in files:
        with _in_file(file_path):
            zones.add(drawing.shapes, clean_name(file_path.name), drawing.passed_over)
    site = Site(clean_name(path.name), outline, frame, tuple(zones.no_fly), tuple(zones.priority))
    with _in_file(path):
        zones.check_names()
        # Counted before they are cut out too, which would take long for very many.
        _check_vertices(
            shapely.intersection([zone.shape for zone in site.no_fly], outline.envelope)
        )
        _check_vertices([site.area])
        _check_unsettled(shapes, site, frame)
        site = _keep_part(site, scenario.part)
    return Reading(replace(site, left_out=tuple(zones.notes)), tuple(zones.notes))


@contextmanager
def _in_file(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def _outline(shapes: Sequence[Shape]) -> tuple[GeoFrame, BaseGeometry]:
    areas = [shape for shape in shapes if shape.role is Role.AREA]
    fences = [shape for shape in shapes if shape.role is Role.FENCE]
    frame = GeoFrame.around(*np.concatenate([shape.points_deg for shape in areas or fences]).T)
    bounds = [rough_bounds(shape, frame) for shape in areas or fences]
    reach = shapely.union_all(bounds) if areas else shapely.intersection_all(bounds)
    west, south, east, north = reach.bounds
    if (extent_m := max(east - west, north - south)) > MAX_EXTENT_M:
        raise UserError(
            f"the area is {extent_m / 1000:,.0f} km across, past the limit of "
            f"{MAX_EXTENT_M / 1000:g} km. Is one of its corners mistyped?"
        )
    _check_count(
        sum(len(ring) - 1 for s in areas + fences for rings in s.polygons for ring in rings)
    )
    limits = [project(shape, frame) for shape in fences]
    if areas:
        limits.append(join([project(shape, frame) for shape in areas]))
    outline = polygons_of(shapely.intersection_all(limits)) if len(limits) > 1 else limits[0]
    if outline.is_empty:
        raise UserError(
            f"a drone must stay inside all of these, and they share no ground:"
            f"{listing(areas + fences)}Leave some out with --ignore NAME."
        )
    return frame, outline


def _check_count(vertices: int) -> None:
    if vertices > MAX_SITE_VERTICES:
        raise UserError(
            f"the site has {vertices:,} vertices, past the limit of {MAX_SITE_VERTICES:,}. "
            "Simplify its outline and zones."
        )


def _check_vertices(polygons: Sequence[BaseGeometry]) -> None:
    rings = shapely.get_rings(shapely.get_parts(polygons))
    _check_count(shapely.get_num_coordinates(rings).sum() - len(rings))


def _check_unsettled(shapes: Sequence[Shape], site: Site, frame: GeoFrame) -> None:
    """A polygon without a role is harmless only if it misses the area, or holds all of it."""
    cutting = []
    for shape in shapes:
        if shape.role in UNSETTLED and _within(shape, frame, site.outline, 0):
            inside_m2 = project(shape, frame).intersection(site.area).area
            if _OVERLAP_M2 < inside_m2 < site.area.area - _OVERLAP_M2:
                cutting.append(shape)
    if cutting:
        raise UserError(
            f"these polygons reach into the area, and may be obstacles:{listing(cutting)}"
            "Say what each is with --avoid NAME, --priority NAME or --ignore NAME."
        )


def _within(shape: Shape, frame: GeoFrame, outline: BaseGeometry, reach_m: float) -> bool:
    # The far side of the Earth projects to a ring around everything.
    if np.linalg.norm(frame.to_metres(*shape.points_deg.T), axis=1).min() > _FAR_SIDE_M:
        return False
    return bool(rough_bounds(shape, frame).distance(outline.envelope) <= reach_m)


def _swapped(shape: Shape) -> Shape | None:
    if np.abs(shape.points_deg[:, 1]).max() > 90:
        return None
    circle = shape.circle and Circle(shape.circle.centre_deg[::-1], shape.circle.radius_m)
    polygons = [[rings[0][:, ::-1]] for rings in shape.polygons]
    return replace(shape, polygons=polygons, circle=circle)


def _keep_part(site: Site, part: int | None) -> Site:
    if part is None:
        return site
    parts = sorted(shapely.get_parts(site.area), key=lambda polygon: -polygon.area)
    if part > len(parts):
        raise UserError(f"there is no part {part}: the area has {len(parts)}")
    return replace(site, outline=parts[part - 1])


class _Zones:
    """Collects the zones that bear on an outline."""

    def __init__(self, frame: GeoFrame, outline: BaseGeometry, scenario: Scenario) -> None:
        self._frame, self._outline, self._wanted = frame, outline, scenario.priority
        self._seen: list[Shape] = []
        self.no_fly: list[Zone] = []
        self.priority: list[Zone] = []
        self.notes: list[str] = []

    def add(self, shapes: Sequence[Shape], file_name: str, passed_over: int) -> None:
        factors = {i: zone.factor for zone in self._wanted for i in named(shapes, zone.name)}
        unused = []
        for index, shape in enumerate(shapes):
            if shape.role in (Role.AREA, Role.FENCE):
                continue
            if shape.role not in (Role.NO_FLY, Role.PRIORITY) or not self._is_near(shape):
                unused.append(f"'{shape.name}'")
            elif shape.role is Role.NO_FLY:
                self.no_fly.append(Zone(shape.name, project(shape, self._frame, keep_out=True)))
            else:
                factor = factors.get(index) or shape.priority or DEFAULT_PRIORITY
                self.priority.append(Zone(shape.name, project(shape, self._frame), factor))
        self._seen += [shape for shape in shapes if shape.role is Role.PRIORITY]
        if unused:
            more = f" and {len(unused) - 5:,} more" if len(unused) > 5 else ""
            self.notes.append(f"{file_name}: not used, or far away: {', '.join(unused[:5])}{more}")
        if passed_over:
            self.notes.append(
                f"{file_name}: points and lines are not zones: {passed_over:,} left out"
            )

    def _is_near(self, shape: Shape) -> bool:
        if _within(shape, self._frame, self._outline, ZONE_REACH_M):
            return True
        if (swapped := _swapped(shape)) and _within(swapped, self._frame, self._outline, 0):
            raise UserError(
                f"'{shape.name}' lies far from the site, but on it with latitude and longitude "
                "swapped. One of the two has them in the wrong order."
            )
        return False

    def check_names(self) -> None:
        for zone in self._wanted:
            if not named(self._seen, zone.name):
                raise UserError(f"priority: no polygon is named '{clean_name(zone.name)}'")
