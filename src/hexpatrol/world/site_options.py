"""The part of a scenario that decides how its site is read."""

from hexpatrol.arrays import Floats
from hexpatrol.errors import UserError
from hexpatrol.sites.options import SiteOptions
from hexpatrol.world.scenario import Scenario


def refuse_graph(scenario: Scenario) -> None:
    if scenario.site and scenario.on_graph:
        raise UserError(
            f"site: {scenario.site.name} is a graph, which cannot be flown: it has no area to "
            "fence. Give an area file."
        )


def site_options(scenario: Scenario) -> SiteOptions:
    if scenario.site is None:
        raise UserError("this needs a site: give --site FILE")
    refuse_graph(scenario)

    def hex_centres_m(bounds_m: tuple[float, float, float, float]) -> Floats:
        from hexpatrol.world.grid import tile  # slow to import

        return tile(bounds_m, scenario.tile_size_m, (0.0, 0.0)).centres_m

    return SiteOptions(
        path=scenario.site,
        no_fly=scenario.no_fly,
        priority_zones=scenario.priority_zones,
        terrain=scenario.terrain_files,
        terrain_error_m=scenario.terrain_error_m,
        site_area=scenario.site_area,
        avoid=scenario.avoid,
        ignore=scenario.ignore,
        priority=tuple((zone.name, zone.factor) for zone in scenario.priority),
        revisit=tuple((zone.name, zone.limit_s) for zone in scenario.zone_limits),
        revisit_s=scenario.revisit_s,
        part=scenario.part,
        clearance_m=scenario.clearance_m,
        top_m=scenario.top_m,
        hex_size_m=scenario.tile_size_m,
        hex_centres_m=hex_centres_m,
    )
