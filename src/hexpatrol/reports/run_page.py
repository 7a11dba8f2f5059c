"""The report of a run or a flight: one HTML page that needs nothing else."""

import base64
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from matplotlib import colormaps
from numpy.typing import ArrayLike

from hexpatrol.arrays import Floats
from hexpatrol.experiments import wording
from hexpatrol.files import write_text
from hexpatrol.palette import IDLENESS_COLOURS, SCORE_COLOURS, UNSEEABLE_COLOUR
from hexpatrol.reports.cell_table import cell_columns, rows_of
from hexpatrol.reports.ground_views import Profile, WaitMap
from hexpatrol.reports.neglect import most_neglected
from hexpatrol.reports.outlines import outlines
from hexpatrol.reports.pages import render_page
from hexpatrol.world.base import BaseWorld
from hexpatrol.world.recording import Recording

LISTED_CELLS = 10
LISTED_PATCHES = 20
_LEVELS = 2**16 - 1
_MAX_POSES = 100_000


class Paths(NamedTuple):
    names: Sequence[str]
    times_s: Floats
    places_m: Floats  # shaped (times, agents, 2); NaN for an agent that is absent


def write_report(
    path: Path,
    recording: Recording,
    title: str,
    summary: Mapping[str, Any],
    profile: Profile | None = None,
    paths: Paths | None = None,
    *,
    template: str = "report.html",
    **context: Any,
) -> None:
    """The figures are the `summary`'s, of all episodes. The maps and curves are the recording's.

    The replay shows the agents that scored, unless it is given their `paths`.
    """
    world = recording.world
    columns, centres_m = cell_columns(world.arena, world), world.arena.grid.centres_m
    cells = columns["run_worst_idleness_s"], columns["visits"], world.arena.priority, centres_m
    neglect = most_neglected(*cells, LISTED_CELLS)
    page = render_page(
        template,
        title=title,
        world=world,
        summary=summary,
        wording=wording,
        conditions=wording.conditions(world.scenario, world.arena.rules.step_s),
        patches=summary.get("unseeable", [])[:LISTED_PATCHES],
        longest=rows_of(columns, neglect.cells),
        tied=neglect.tied,
        data=_map(world)
        | _replay(recording)
        | _poses(paths or _scoring_paths(recording))
        | _ground(world)
        | _marks(world, summary)
        | {"longest": neglect.cells, "profile": profile and _profile(profile)},
        **context,
    )
    write_text(path, page)


def _scale_top_s(waits_s: Floats) -> float:
    """The usual wait is at most half-way up, or an even patrol would look neglected all over."""
    known_s = waits_s[np.isfinite(waits_s)]
    return max(float(known_s.max()), 2 * float(np.median(known_s))) or 1.0


def _marks(world: BaseWorld, summary: Mapping[str, Any]) -> dict[str, Any]:
    step_s, scenario = world.arena.rules.step_s, world.scenario
    alarms = [alarm for alarm in summary.get("alarms", ()) if alarm["spot_m"]]
    gaps = [{"from_s": gap.start * step_s, "to_s": gap.end * step_s} for gap in scenario.blackout]
    events_s = [event.step * step_s for event in (*scenario.fail, *scenario.join)]
    return {
        "gaps": summary["flight"]["gaps"] if "flight" in summary else gaps,
        "events": events_s + [alarm["raised_s"] for alarm in alarms],
        "alarms": alarms,
    }


def _packed(values: ArrayLike, dtype: str) -> str:
    return base64.b64encode(zlib.compress(np.asarray(values).astype(dtype).tobytes())).decode()


def _map(world: BaseWorld) -> dict[str, Any]:
    arena = world.arena
    size_m = arena.rules.hex_size_m
    centres_m = shapely.box(*arena.grid.centres_m.min(axis=0), *arena.grid.centres_m.max(axis=0))
    shapes = [arena.area, centres_m, *(zone.shape for zone in arena.ground.watched)]
    corners_m = shapely.bounds(shapes).reshape(-1, 2)
    view = shapely.box(*corners_m.min(axis=0) - size_m, *corners_m.max(axis=0) + size_m)
    worst_s = world.cell_worst_idleness_s(whole_run=True)[0]
    return {
        "bounds": view.bounds,
        "hexSize": size_m,
        "boundary": [line_m.round(2).tolist() for line_m in arena.lines_m],
        "vertices": arena.graph.ids if arena.graph else None,
        "zones": outlines(arena.ground, view),
        "centres": _packed(arena.grid.centres_m, "<f4"),
        "worst": _packed(worst_s, "<f4"),
        "topWorst": _scale_top_s(worst_s),
        "visits": _packed(world.cell_visits()[0], "<u4"),
        "colours": {
            layer: colormaps[name](np.arange(256), bytes=True)[:, :3].tolist()
            # Reversed, so that neglect is dark on both maps.
            for layer, name in (("score", SCORE_COLOURS), ("idleness", f"{IDLENESS_COLOURS}_r"))
        },
    }


def _ground(world: BaseWorld) -> dict[str, Any]:
    if not world.watches:
        return {"ground": None}
    waits = WaitMap.of(world.watches[0])
    ground = {
        "bounds": waits.bounds_m,
        "columns": waits.waits_s.shape[1],
        "waits": _packed(waits.waits_s.round(1), "<f4"),
        "top": _scale_top_s(waits.waits_s),
        "unseeable": UNSEEABLE_COLOUR,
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
    max_score = world.arena.rules.max_score
    top_idleness_s = float(max(frame.idleness_s.max() for frame in frames)) or 1.0
    return {
        "maxScore": max_score,
        "topIdleness": top_idleness_s,
        "step": world.arena.rules.step_s,
        "frameTimes": [frame.time_s for frame in frames],
        "scores": _packed(np.rint([f.scores * (255 / max_score) for f in frames]), "u1"),
        "idleness": _packed(
            np.rint([frame.idleness_s / top_idleness_s * _LEVELS for frame in frames]), "<u2"
        ),
        "curve": np.array(curve).round(2).T.tolist(),
    }


def _scoring_paths(recording: Recording) -> Paths:
    world = recording.world
    poses = [pose for pose in recording.poses.items if pose.time_s < world.time_s]
    return Paths(
        [str(agent) for agent in range(world.scenario.agents)],
        np.array([*(pose.time_s for pose in poses), world.time_s]),
        np.array([*(pose.positions_m for pose in poses), world.positions_m[0]]),
    )


def _poses(paths: Paths) -> dict[str, Any]:
    most = max(_MAX_POSES // len(paths.names), 200) + 1
    kept = np.unique(np.linspace(0, len(paths.times_s) - 1, most).round().astype(int))
    return {
        "names": paths.names,
        "poseTimes": _packed(paths.times_s[kept], "<f8"),
        "poses": _packed(paths.places_m[kept], "<f4"),
    }
