"""The report of a run or a flight: one HTML page that needs nothing else."""

import base64
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from matplotlib import colormaps
from numpy.typing import ArrayLike
from shapely.geometry.base import BaseGeometry

from hexpatrol.experiments import wording
from hexpatrol.files import write_text
from hexpatrol.palette import IDLENESS_COLOURS, SCORE_COLOURS, UNSEEABLE_COLOUR
from hexpatrol.reports.cell_table import cell_columns, rows_of
from hexpatrol.reports.ground_views import Profile, WaitMap
from hexpatrol.reports.pages import render_page
from hexpatrol.world.recording import Recording
from hexpatrol.world.world import World

LISTED_CELLS = 10
LISTED_GAPS = 20
LISTED_PATCHES = 20
_LEVELS = 2**16 - 1


def write_report(
    path: Path,
    recording: Recording,
    title: str,
    summary: Mapping[str, Any],
    profile: Profile | None = None,
) -> None:
    """The figures are the `summary`'s, of all episodes. The maps and curves are the recording's."""
    world = recording.world
    columns = cell_columns(world.arena, world)
    longest = np.argsort(-columns["run_worst_idleness_s"], kind="stable")[:LISTED_CELLS]
    gaps = summary["flight"]["gaps"] if "flight" in summary else []
    page = render_page(
        "report.html",
        title=title,
        world=world,
        summary=summary,
        flight=summary.get("flight"),
        wording=wording,
        patches=summary.get("unseeable", [])[:LISTED_PATCHES],
        longest=rows_of(columns, longest),
        longest_gaps=sorted(gaps, key=lambda gap: gap["from_s"] - gap["to_s"])[:LISTED_GAPS],
        data=_map(world)
        | _replay(recording)
        | _ground(world)
        | {"longest": longest.tolist(), "gaps": gaps, "profile": profile and _profile(profile)},
    )
    write_text(path, page)


def _packed(values: ArrayLike, dtype: str) -> str:
    return base64.b64encode(zlib.compress(np.asarray(values).astype(dtype).tobytes())).decode()


def _rings(geometry: BaseGeometry) -> list[list[list[float]]]:
    rings = shapely.get_rings(shapely.get_parts(geometry))
    return [shapely.get_coordinates(ring).round(2).tolist() for ring in rings]


def _map(world: World) -> dict[str, Any]:
    arena, site = world.arena, world.arena.site
    size_m = arena.rules.hex_size_m
    centres_m = shapely.box(*arena.grid.centres_m.min(axis=0), *arena.grid.centres_m.max(axis=0))
    shapes = [arena.area, centres_m, *(zone.shape for zone in arena.ground.watched)]
    corners_m = shapely.bounds(shapes).reshape(-1, 2)
    view = shapely.box(*corners_m.min(axis=0) - size_m, *corners_m.max(axis=0) + size_m)
    zones = [("no-fly", zone) for zone in site.no_fly] if site else []
    zones += [("priority", zone) for zone in site.priority] if site else []
    return {
        "bounds": view.bounds,
        "hexSize": size_m,
        "boundary": _rings(arena.area),
        "zones": [
            {"kind": kind, "name": zone.name, "rings": _rings(zone.shape.intersection(view))}
            for kind, zone in zones
            if zone.shape.intersects(view)
        ],
        "centres": _packed(arena.grid.centres_m, "<f4"),
        "worst": _packed(world.cell_worst_idleness_s(whole_run=True)[0], "<f4"),
        "visits": _packed(world.cell_visits()[0], "<u4"),
        "colours": {
            layer: colormaps[name](np.arange(256), bytes=True)[:, :3].tolist()
            # Reversed, so that neglect is dark on both maps.
            for layer, name in (("score", SCORE_COLOURS), ("idleness", f"{IDLENESS_COLOURS}_r"))
        },
    }


def _ground(world: World) -> dict[str, Any]:
    if not world.watches:
        return {"ground": None}
    waits, zones = WaitMap.of(world.watches[0]), []
    for zone in world.arena.ground.watched:
        # A line or a point is given some width.
        shape = zone.shape.buffer(world.watches[0].spots.pitch_m / 2, quad_segs=2)
        label = shapely.get_coordinates(shape.representative_point())[0].tolist()
        zones.append({"name": zone.name, "rings": _rings(shape), "label": label})
    ground = {
        "bounds": waits.bounds_m,
        "columns": waits.waits_s.shape[1],
        "waits": _packed(waits.waits_s.round(1), "<f4"),
        "top": waits.longest_s or 1.0,
        "unseeable": UNSEEABLE_COLOUR,
        "zones": zones,
    }
    return {"ground": ground}


def _profile(profile: Profile) -> dict[str, Any]:
    return {
        "names": profile.names,
        "times": profile.times_s.round(1).tolist(),
        "heights": _packed(profile.heights_m.round(1), "<f4"),
        "aboveSea": profile.above_sea,
    }


def _replay(recording: Recording) -> dict[str, Any]:
    world = recording.world
    # Thinning may have dropped the end, which is what people look at first.
    frames = [frame for frame in recording.frames.items if frame.time_s < world.time_s]
    frames.append(recording.frame())
    curve = [point for point in recording.curve.items if point.time_s < world.time_s]
    curve.append(recording.curve_point())
    poses = [pose for pose in recording.poses.items if pose.time_s < world.time_s]
    max_score = world.arena.rules.max_score
    top_idleness_s = float(max(frame.idleness_s.max() for frame in frames)) or 1.0
    return {
        "agents": world.scenario.agents,
        "maxScore": max_score,
        "topIdleness": top_idleness_s,
        "step": world.arena.rules.step_s,
        "frameTimes": [frame.time_s for frame in frames],
        "scores": _packed(np.rint([f.scores * (255 / max_score) for f in frames]), "u1"),
        "idleness": _packed(
            np.rint([frame.idleness_s / top_idleness_s * _LEVELS for frame in frames]), "<u2"
        ),
        "poseTimes": _packed([*(pose.time_s for pose in poses), world.time_s], "<f8"),
        "poses": _packed([*(pose.positions_m for pose in poses), world.positions_m[0]], "<f4"),
        "curve": np.array(curve).round(2).T.tolist(),
    }
