"""Puts the site, no-fly and priority files together."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from hexpatrol.errors import UserError
from hexpatrol.sites import zones
from hexpatrol.sites.formats.detection import read_drawing
from hexpatrol.sites.geo import GeoFrame
from hexpatrol.sites.geometry.projection import join, polygons_of, project, rough_bounds
from hexpatrol.sites.geometry.shapes import Role, Shape, clean_name
from hexpatrol.sites.left_out import LeftOut, tell
from hexpatrol.sites.limits import limited_shapes, split_limits, watched_zones
from hexpatrol.sites.options import SiteOptions
from hexpatrol.sites.roles import choose, listing, settle_site, settle_zones
from hexpatrol.sites.site import Site, Zone
from hexpatrol.sites.zones import SiteFile

MAX_SITE_VERTICES = 5_000
MAX_EXTENT_M = 100_000


def load_site(options: SiteOptions) -> Site:
    """Read a site, and tell the user what is left out of it."""
    site = read_site(options)
    tell(options.path, site.left_out)
    return site


def read_site(options: SiteOptions) -> Site:
    """For a caller that shows `Site.left_out` itself."""
    path = options.path
    bounds, files = _read_files(path, options)
    with _in_file(path):
        frame, outline = _outline(bounds)
        revisit_s, limited_bounds = split_limits(bounds, options)
    limited = [limited_shapes(file) for file in files]
    limited[0] += limited_bounds
    no_fly: list[list[Zone]] = []
    for file in files:
        with _in_file(file.path):
            file.shapes = zones.near_shapes(file, frame, outline, options)
            no_fly.append(zones.no_fly_zones(file, frame, options.clearance_m))
    site = Site(clean_name(path.name), outline, frame, tuple(z for own in no_fly for z in own))
    with _in_file(path):
        # Counted before they are cut out too, which would take long for very many.
        _check_vertices(
            shapely.intersection([zone.shape for zone in site.no_fly], outline.envelope)
        )
        _check_vertices([site.area])
        zones.check_some_area(site, [shape for file in files for shape in file.shapes])
        site = _keep_part(site, options.part)
    priority, watched, unclear, left_out = [], [], [], list(site.left_out)
    for file, own_no_fly, own_limited in zip(files, no_fly, limited, strict=True):
        with _in_file(file.path):
            watched += watched_zones(own_limited, file, site, frame, options)
            unclear += zones.unclear_zones(file, site, frame, options)
            zones.check_fences(file, site, frame)
            own_priority = zones.priority_zones(file, site, frame, options)
        priority += own_priority
        is_used = file is files[0] or own_no_fly or own_priority or own_limited
        left_out += file.left_out.sentences(nothing_used=not is_used)
    site = replace(
        site,
        priority=tuple(priority),
        left_out=tuple(left_out),
        unclear=tuple(unclear),
        watched=tuple(watched),
        revisit_s=revisit_s,
    )
    if not options.terrain:
        return site
    from hexpatrol.sites.site_terrain import with_terrain  # rasterio is slow to import

    return with_terrain(site, options.terrain, options.terrain_error_m)


def _read_files(path: Path, options: SiteOptions) -> tuple[list[Shape], list[SiteFile]]:
    """The areas and fences, and each file's other shapes with their roles. The site's is first."""
    files = [_read_file(path)]
    for role, paths in ((Role.NO_FLY, options.no_fly), (Role.PRIORITY, options.priority_zones)):
        for file in (_read_file(zones_path, role) for zones_path in paths):
            with _in_file(file.path):
                file.shapes = settle_zones(file.shapes, role)
            files.append(file)
    own, *others = files
    with _in_file(path):
        of_zones = [shape for file in others for shape in file.shapes]
        chosen = iter(choose(own.shapes, of_zones, options))
        for file in files:
            file.shapes = list(islice(chosen, len(file.shapes)))
        bounds, own.shapes = settle_site(own.shapes)
    return bounds, files


def _read_file(path: Path, role: Role = Role.UNCLEAR) -> SiteFile:
    drawing, left_out = read_drawing(path), LeftOut(path)
    if role is Role.NO_FLY and drawing.placeless:
        raise UserError(f"{path}: the zone '{drawing.placeless[0]}' has no geometry")
    for name in drawing.placeless + drawing.remarks:
        left_out.add(name, "having no outline or position")
    return SiteFile(path, drawing.shapes, left_out)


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
    _check_count(sum(len(ring) - 1 for s in shapes for rings in s.polygons for ring in rings))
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


def _keep_part(site: Site, part: int | None) -> Site:
    if part is None:
        return site
    parts = sorted(shapely.get_parts(site.area), key=lambda polygon: -polygon.area)
    if part > len(parts):
        raise UserError(f"there is no part {part}: the area has {len(parts)}")
    rest_m2 = site.area.area - parts[part - 1].area
    sentence = f"{site.name}: left out, as part {part} was chosen: the other {rest_m2:,.0f} m²."
    return replace(site, outline=parts[part - 1], left_out=(sentence,) * (len(parts) > 1))
