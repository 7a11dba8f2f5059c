"""Settles what each shape is for, from the file and the user's choices. It never guesses."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from hexpatrol.errors import UserError
from hexpatrol.sites.geometry.shapes import (
    CORNERS_OR_PLACES,
    GROUND,
    MAX_LISTED,
    Role,
    Shape,
    clean_name,
    corner_count,
)
from hexpatrol.sites.options import SiteOptions

UNSETTLED = (Role.UNCLEAR, Role.STRUCTURE, Role.FOREIGN)
_MAY_BE_THE_AREA = (Role.UNCLEAR, Role.SURVEY, Role.FOREIGN)


def listing(shapes: Sequence[Shape]) -> str:
    lines = [
        f"\n  '{shape.name}'"
        + (f" in '{shape.folders[-1]}'" if shape.folders else "")
        + (f", from {shape.floor.written}" if shape.floor.written else "")
        for shape in shapes[:MAX_LISTED]
    ]
    more = len(shapes) - MAX_LISTED
    return "".join(lines) + (f"\n  and {more:,} more" if more > 0 else "") + "\n"


def named(shapes: Sequence[Shape], name: str) -> list[int]:
    """The shapes with this name, or in a folder with it. Case counts only where it must."""
    wanted = clean_name(name)
    for fold in (str, str.casefold):
        by_name = [i for i, shape in enumerate(shapes) if fold(shape.name) == fold(wanted)]
        in_folder = [
            i for i, shape in enumerate(shapes) if fold(wanted) in map(fold, shape.folders)
        ]
        if by_name or in_folder:
            return by_name or in_folder
    # A launch argument cannot be repeated, so commas list names, unless they are part of one.
    listed = [named(shapes, part) for part in wanted.split(",")] if "," in wanted else []
    return [index for indices in listed for index in indices] if all(listed) else []


def _choices(options: SiteOptions) -> Iterable[tuple[str, Role]]:
    yield from ((name, Role.AREA) for name in options.site_area)
    yield from ((name, Role.NO_FLY) for name in options.avoid)
    yield from ((name, Role.IGNORE) for name in options.ignore)
    yield from ((name, Role.PRIORITY) for name, _ in options.priority)


def _chosen_by(name: str, site: Sequence[Shape], zones: Sequence[Shape]) -> list[int]:
    """Indices in the two lists joined. A name that the site file has means that file's shapes."""
    if indices := named(site, name) or named([*site, *zones], name):
        return indices
    known = listing([*site, *zones]).rstrip()
    raise UserError(f"no shape is named '{clean_name(name)}'. There are:{known}")


def choose(site: Sequence[Shape], zones: Sequence[Shape], options: SiteOptions) -> list[Shape]:
    """The shapes of both lists, with the roles, factors and limits that the options give."""
    shapes = [*site, *zones]
    chosen: dict[int, Role] = {}
    for name, role in _choices(options):
        for index in _chosen_by(name, site, zones):
            shape = shapes[index]
            if chosen.setdefault(index, role) is not role:
                raise UserError(f"'{shape.name}' is given two roles")
            may_lift = shape.optional and role is Role.IGNORE
            if shape.role is Role.NO_FLY and role is not Role.NO_FLY and not may_lift:
                raise UserError(f"'{shape.name}' is a no-fly zone, and no option undoes that")
            if index >= len(site) and role is Role.AREA:
                raise UserError(f"'{shape.name}' is in a file of zones, so it is not the area")
    factors = {i: factor for name, factor in options.priority for i in named(shapes, name)}
    limits_s: dict[int, float] = {}
    for name, limit_s in options.revisit:
        for index in _chosen_by(name, site, zones):
            if chosen.get(index) is Role.IGNORE:
                raise UserError(f"revisit: '{shapes[index].name}' is given a limit, and is ignored")
            if limits_s.setdefault(index, limit_s) != limit_s:
                raise UserError(f"revisit: '{shapes[index].name}' is given two limits")
    for index, shape in enumerate(shapes):
        role = Role.SURVEY if shape.role is Role.AREA and options.site_area else shape.role
        is_spare = role in (Role.IGNORE, Role.SURVEY) or (role is Role.AREA and index >= len(site))
        shapes[index] = replace(
            shape,
            role=chosen.get(index, Role.UNCLEAR if is_spare and index in limits_s else role),
            revisit_s=limits_s.get(index, shape.revisit_s),
            priority=factors.get(index) or shape.priority,
            floor=GROUND if chosen.get(index) is Role.NO_FLY else shape.floor,
        )
    return shapes


def settle_site(shapes: Sequence[Shape]) -> tuple[list[Shape], list[Shape]]:
    """The areas and fences of a site file, at least one, and its other shapes."""
    roles = [shape.role for shape in shapes]
    if Role.AREA not in roles and Role.FENCE not in roles:
        roles[_lone_candidate(shapes, roles)] = Role.AREA
    settled = [replace(shape, role=role) for shape, role in zip(shapes, roles, strict=True)]
    # A pin or a path that shares the name or the folder of a real area adds nothing to it.
    grounds = [shape for shape in settled if shape.role is Role.AREA and not shape.is_bare]
    bounds, others = [], []
    for shape in settled:
        if shape.role is Role.AREA and shape.is_bare and grounds:
            # With the area's own limit, it may be a corner whose name was mistyped.
            own_s = None if shape.revisit_s == grounds[0].revisit_s else shape.revisit_s
            others.append(replace(shape, role=Role.UNCLEAR, revisit_s=own_s))
        elif shape.role in (Role.AREA, Role.FENCE):
            bounds.append(_closed(shape) if shape.is_bare else shape)
        else:
            others.append(shape)
    return bounds, others


def _closed(shape: Shape) -> Shape:
    """An open path that is said to be the area, with its ends joined."""
    if any(corner_count(stroke.points_deg) < 3 for stroke in shape.strokes):
        raise UserError(
            f"'{shape.name}' encloses no ground. In the file, give a point a 'radius' or a line "
            "a 'width', in metres."
        )
    rings = [[stroke.points_deg] for stroke in shape.strokes]
    return replace(shape, polygons=rings, strokes=(), traced=True)


def _lone_candidate(shapes: Sequence[Shape], roles: Sequence[Role]) -> int:
    unclear = [i for i, role in enumerate(roles) if role in _MAY_BE_THE_AREA]
    unclear = _without_zones(shapes, unclear)
    pins = {i for i in unclear if shapes[i].is_bare and shapes[i].is_points}
    # A line may be a boundary or a stretch to patrol, and three pins may be corners.
    may_be_corners = sum(len(shapes[i].strokes) for i in pins) >= 3
    candidates = [i for i in unclear if may_be_corners or i not in pins]
    if set(unclear) == pins:
        kinds = {"points": pins, "zones": Role.NO_FLY in roles or Role.PRIORITY in roles}
        kinds["a structure to circle"] = Role.STRUCTURE in roles
        held = " and ".join(kind for kind, there in kinds.items() if there) or "what is left out"
        raise UserError(f"it holds no area to patrol, only {held}:{listing(shapes)}".rstrip())
    if len(candidates) > 1:
        raise UserError(
            f"it holds {len(candidates)} shapes, and does not say what each is for:"
            f"{listing([shapes[index] for index in candidates])}"
            "Choose with --area NAME, and name no-fly zones with --avoid NAME."
        )
    if (lone := shapes[candidates[0]]).role is Role.FOREIGN:
        raise UserError(f"'{lone.name}' has an unknown role. If it is the area, give --area NAME.")
    if lone.is_bare:
        raise UserError(
            f"it holds no area to patrol: the path '{lone.name}' does not end where it began. "
            "--area NAME joins its ends, and a 'width' in the file makes it a corridor."
        )
    return candidates[0]


def _without_zones(shapes: Sequence[Shape], unclear: list[int]) -> list[int]:
    """Less those that a limit marks as zones. The area may have one too, so size decides."""

    def spread(index: int) -> float:
        return float(np.ptp(shapes[index].points_deg, axis=0).prod())

    unclear = [i for i in unclear if not (shapes[i].only_watched and shapes[i].is_bare)] or unclear
    plain = [i for i in unclear if not shapes[i].only_watched and not shapes[i].is_bare]
    largest = max(map(spread, plain), default=0)
    # A perimeter fence may run a little outside the area.
    small = {i for i in unclear if spread(i) < largest * (2 if shapes[i].paths else 0.5)}
    return [i for i in unclear if not (shapes[i].only_watched and i in small)]


def settle_zones(shapes: Sequence[Shape], role: Role) -> list[Shape]:
    """Give roles to the shapes of a file of no-fly or priority zones.

    Where the file marks such zones itself, its areas and fences are not among them. What it marks
    as no-fly always is.
    """
    if any(shape.may_be_points and shape.role is Role.UNCLEAR for shape in shapes):
        raise UserError(f"its rows {CORNERS_OR_PLACES}")
    kept = {Role.NO_FLY, Role.IGNORE}
    if role is Role.PRIORITY:  # what may be an obstacle does not become a place to visit
        kept |= {Role.STRUCTURE, Role.FOREIGN}
    if any(shape.role in (role, Role.NO_FLY) for shape in shapes):
        kept |= {Role.AREA, Role.FENCE, Role.SURVEY, Role.PRIORITY}
    # An unmarked pin or path may be only a label, so the user may leave it out.
    return [
        shape if shape.role in kept else replace(shape, role=role, optional=shape.is_bare)
        for shape in shapes
    ]
