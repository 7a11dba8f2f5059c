"""Seeded sites that are hard to patrol: spiky, holed, and cut by walls of any thinness."""

import numpy as np
import shapely

from hexpatrol.experiments.run import prepare
from hexpatrol.sites.site import Site
from hexpatrol.world.arena import build_arena
from hexpatrol.world.scenario import load_scenario


def rough_polygon(seed):
    rng = np.random.default_rng(seed)
    angles = (np.arange(14) + rng.uniform(0, 0.8, 14)) * 2 * np.pi / 14
    radii = rng.uniform(45, 120, 14)
    area = shapely.Polygon(np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=1))
    for width_m in (1e-4, 0.05, 4):
        wall = shapely.LineString(rng.uniform(-70, 70, (2, 2)))
        area = area.difference(wall.buffer(width_m, cap_style="flat"))
    area = area.difference(shapely.Point(rng.uniform(-40, 40, 2)).buffer(12))
    return max(shapely.get_parts(area), key=lambda part: part.area)


def surveyed_polygon(vertices, jitter_m=1.0):
    """A wavy field of 28 ha, as a walk with a GPS receiver draws it, with a slot from the north."""
    angles = np.arange(vertices) * 2 * np.pi / vertices
    radii = 300 + 40 * np.sin(7 * angles)
    radii += np.random.default_rng(0).uniform(-jitter_m, jitter_m, vertices)
    field = shapely.Polygon(np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=1))
    return field - shapely.box(-30, -100, 30, 400)


def run_on(polygon, **settings):
    scenario = load_scenario(**settings)
    return prepare(scenario, build_arena(scenario, Site("drawn", polygon)))
