"""What `hexpatrol site` says of a site, before anything flies over it."""

from typing import Any

import numpy as np
import shapely
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from hexpatrol.sites.site import Zone
from hexpatrol.world.arena import Arena
from hexpatrol.world.scenario import Scenario

SURVEY_VERSION = 1


def cell_groups(arena: Arena) -> int:
    """How many sets of cells there are that no step from centre to centre joins."""
    cells, sides = np.nonzero(arena.grid.neighbours[:, :3] >= 0)
    others, centres_m = arena.grid.neighbours[cells, sides], arena.grid.centres_m
    clear = arena.router.clear(centres_m[cells], centres_m[others])
    links = coo_matrix((clear[clear], (cells[clear], others[clear])), (len(centres_m),) * 2)
    return int(connected_components(links, directed=False)[0])


def survey(arena: Arena, scenario: Scenario) -> dict[str, Any]:
    """What `--json` prints."""
    site, rules = arena.site, arena.rules
    assert site is not None and site.frame is not None
    groups = cell_groups(arena)
    # A chosen part has its zones cut out already, as holes.
    outline = shapely.Polygon(site.outline.exterior) if scenario.part else site.outline

    def describe(zone: Zone, within: shapely.Geometry) -> dict[str, Any]:
        inside_m2 = zone.shape.intersection(within).area
        return {"name": zone.name, "area_m2": zone.shape.area, "inside_m2": inside_m2}

    priority = [
        describe(zone, site.area)
        | {
            "priority": zone.priority,
            "cells": int(shapely.contains_xy(zone.shape, arena.grid.centres_m).sum()),
        }
        for zone in site.priority
    ]
    notes = list(site.left_out)
    if groups > 1:
        notes.append(
            f"Necks narrower than a hex part the cells into {groups} groups. Policies that know "
            "their position cross them; local ones may not. A smaller hex size may join them."
        )
    if (stray_m2 := site.area.area - arena.area.area) >= 0.5:
        notes.append(f"{stray_m2:,.0f} m² lie apart from the rest and hold no cell.")
    return {
        "version": SURVEY_VERSION,
        "name": site.name,
        "origin": {"lat": site.frame.latitude_deg, "lon": site.frame.longitude_deg},
        "area_m2": site.area.area,
        "cells": len(arena.grid),
        "hex_size_m": rules.hex_size_m,
        "uncovered_m2": arena.uncovered_share * site.area.area,
        "uncovered_share": arena.uncovered_share,
        "cell_groups": groups,
        "lap_s": len(arena.grid) * rules.hex_size_m / rules.speed_m_s,
        "half_life_s": rules.half_life_s,
        "steps": arena.episode_steps(scenario),
        "no_fly": [describe(zone, outline) for zone in site.no_fly],
        "priority": priority,
        "left_out": list(site.left_out),
        "notes": notes,
    }
