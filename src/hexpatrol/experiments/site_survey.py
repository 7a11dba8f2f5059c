"""What `hexpatrol site` says of a site, before anything flies over it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from shapely.geometry.base import BaseGeometry

from hexpatrol.errors import UserError
from hexpatrol.experiments.wording import percent
from hexpatrol.flight.deployment import deploy
from hexpatrol.flight.fleet import Airframe, Fleet, Limits
from hexpatrol.flight.terrain import overflying, too_steep, top_layer_m
from hexpatrol.sites.site import Site, Zone
from hexpatrol.world.arena import Arena, build_arena
from hexpatrol.world.ground.lookout import ideal_lookout, lowest_layer_m, scenario_camera
from hexpatrol.world.ground.patches import Patch
from hexpatrol.world.scenario import Scenario

SURVEY_VERSION = 1


def cell_groups(arena: Arena) -> int:
    """How many sets of cells there are that no step from centre to centre joins."""
    cells, sides = np.nonzero(arena.grid.neighbours[:, :3] >= 0)
    others, centres_m = arena.grid.neighbours[cells, sides], arena.grid.centres_m
    clear = arena.router.clear(centres_m[cells], centres_m[others])
    links = coo_matrix((clear[clear], (cells[clear], others[clear])), (len(centres_m),) * 2)
    return int(connected_components(links, directed=False)[0])


@dataclass(frozen=True)
class Survey:
    scenario: Scenario
    arena: Arena
    layer_m: float  # the lowest
    top_layer_m: float  # the highest that can follow all of the ground
    too_steep: BaseGeometry  # for the highest that flies
    unseeable: list[Patch] | None  # None if it is not known
    notes: list[str]

    @cached_property
    def facts(self) -> dict[str, Any]:
        """What `--json` prints."""
        return _cell_facts(self.arena, self.scenario, self.notes) | _ground_facts(self)


def survey(site: Site, scenario: Scenario, fleet: Fleet | None = None) -> Survey:
    """Without a fleet, the ground is seen as by the lowest drone of a made-up one."""
    airframe, limits = Airframe(camera=scenario_camera(scenario)), Limits(ceiling_m=scenario.top_m)
    layer_m = highest_m = lowest_layer_m(scenario)
    if fleet:
        top = max(fleet.vehicles, key=lambda vehicle: vehicle.altitude_m)
        airframe, limits = fleet.airframe_of(top), fleet.limits
        layer_m, highest_m = fleet.lowest_layer_m, top.altitude_m
        site = overflying(site, layer_m)
    top_m = top_layer_m(site, site.area, airframe, limits)
    steep = too_steep(site, highest_m, airframe, limits) if top_m < highest_m else shapely.Polygon()
    notes = []
    if fleet and steep.is_empty:
        deployment = deploy(scenario, fleet)
        scenario, arena = deployment.scenario, deployment.arena
    else:
        if fleet:  # it would be refused, but the picture is what shows where
            notes.append(f"This fleet cannot fly here: its layer at {highest_m:g} m is too high.")
        lookout = replace(
            ideal_lookout(scenario, site),
            cameras=(airframe.camera,),
            layers_m=(layer_m,),
            margin_m=limits.fence_margin_m,
        )
        arena = build_arena(scenario, site, lookout)
    try:
        unseeable = arena.unseeable if arena.lookout else None
    except UserError as error:  # a site that is too large for cameras still has its cells
        unseeable = None
        notes.append(f"What cameras can see is not worked out. {error}")
    return Survey(scenario, arena, layer_m, top_m, steep, unseeable, notes)


def seen_extent(facts: Mapping[str, Any]) -> str:
    if not (places := len(facts["unseeable"])):
        return "all the ground"
    share = f" ({percent(facts['unseeable_share'])})" if facts["unseeable_share"] else ""
    return f"all but {places:,} place{'s' * (places > 1)}{share}"


def _ground_facts(survey: Survey) -> dict[str, Any]:
    site = survey.arena.ground
    omitted = {} if survey.unseeable is None else survey.arena.omissions()
    assert site.frame is not None
    relief = None
    if terrain := site.terrain:
        east_m, north_m = np.moveaxis(terrain.surface.nodes_m, -1, 0)
        near = shapely.contains_xy(site.area.buffer(terrain.surface.pitch_m), east_m, north_m)
        relief = {
            "lowest_m": float(np.nanmin(terrain.lows_m[near])),
            "highest_m": float(np.nanmax(terrain.peaks_m[near])),
            "pixel_m": terrain.coarseness_m,
            "error_m": terrain.error_m,
            "top_layer_m": round(survey.top_layer_m, 1),
        }
    steep = []
    for part in sorted(shapely.get_parts(survey.too_steep), key=lambda part: -part.area):
        if part.area:
            place_deg = site.frame.to_degrees(part.representative_point().coords[0])
            latitude, longitude = place_deg.round(6).tolist()
            steep.append({"area_m2": round(part.area, 1), "lat": latitude, "lon": longitude})
    return {
        "revisit_s": site.revisit_s,
        "watched": [
            {
                "name": zone.name,
                "revisit_s": zone.revisit_s,
                "area_m2": zone.shape.area,
                "length_m": zone.shape.length,
            }
            for zone in site.watched
        ],
        "terrain": relief,
        "too_steep": steep,
        "layer_m": survey.layer_m,
        **{key: omitted.get(key) for key in ("unseeable", "unseeable_share")},
    }


def _cell_facts(arena: Arena, scenario: Scenario, remarks: list[str]) -> dict[str, Any]:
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
    notes = [*site.left_out, *remarks]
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
        "no_fly": [describe(z, outline) | {"height_m": z.height_m} for z in site.no_fly],
        "overflown": [describe(z, outline) | {"height_m": z.height_m} for z in site.overflown],
        "priority": priority,
        "left_out": list(site.left_out),
        "notes": notes,
    }
