"""How long each part of a site may wait to be seen."""

from collections.abc import Sequence
from dataclasses import replace

from hexpatrol.errors import UserError
from hexpatrol.sites.geo import GeoFrame
from hexpatrol.sites.geometry.projection import as_drawn
from hexpatrol.sites.geometry.shapes import Role, Shape
from hexpatrol.sites.options import SiteOptions
from hexpatrol.sites.roles import named
from hexpatrol.sites.site import Site, Zone
from hexpatrol.sites.zones import SiteFile, within

SIGHT_REACH_M = 100.0  # from the area. No camera that looks down is relied on any further.


def split_limits(bounds: Sequence[Shape], options: SiteOptions) -> tuple[float | None, list[Shape]]:
    """The limit of the whole site, and those of its areas and fences that have one of their own."""
    whole = [shape for shape in bounds if shape.role is Role.AREA] or list(bounds)
    shared_s = whole[0].revisit_s
    if shared_s is None or any(shape.revisit_s != shared_s for shape in whole):
        return options.revisit_s, [shape for shape in bounds if shape.revisit_s]
    if options.revisit_s not in (None, shared_s) and _is_named(whole[0], options):
        raise UserError(
            f"revisit: '{whole[0].name}' is the whole area, and is given two limits: "
            f"{options.revisit_s:g} s and {shared_s:g} s"
        )
    others = [shape for shape in bounds if shape.role is not whole[0].role and shape.revisit_s]
    return options.revisit_s or shared_s, others


def limited_shapes(file: SiteFile) -> list[Shape]:
    unused = (Role.IGNORE, Role.AREA, Role.SURVEY)
    return [shape for shape in file.shapes if shape.revisit_s and shape.role not in unused]


def watched_zones(
    shapes: Sequence[Shape], file: SiteFile, site: Site, frame: GeoFrame, options: SiteOptions
) -> list[Zone]:
    in_sight = site.outline.buffer(SIGHT_REACH_M) if shapes else site.outline
    too_far, zones = f"over {SIGHT_REACH_M:g} m from the area", []
    for shape in shapes:
        # A closed path is a line, such as a perimeter fence, unless its role fills it in.
        drawn = shape if shape.role in (Role.UNCLEAR, Role.FENCE) else replace(shape, paths=0)
        ground = as_drawn(drawn, frame) if within(shape, frame, in_sight, 0) else None
        if ground is not None and ground.intersects(in_sight):
            if not in_sight.covers(ground):
                ground = ground.intersection(in_sight)
                file.left_out.add(shape.name, f"from a zone's limit, what lies {too_far}")
            zones.append(Zone(shape.name, ground, revisit_s=shape.revisit_s))
        elif (options.part or options.site_area) and not _is_named(shape, options):
            file.left_out.add(shape.name, f"the limit of a zone {too_far} that was chosen")
        else:
            raise UserError(
                f"revisit: '{shape.name}' lies {too_far}, where no drone can see it. Check its "
                "position, or take its limit away."
            )
    return zones


def _is_named(shape: Shape, options: SiteOptions) -> bool:
    return any(
        named([shape], part) for name, _ in options.revisit for part in (name, *name.split(","))
    )
