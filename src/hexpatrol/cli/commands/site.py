"""`hexpatrol site`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hexpatrol.cli.display import console, new_table, print_json
from hexpatrol.cli.options import JsonFlag, ReplaceFlag, run_options
from hexpatrol.experiments.wording import unseeable_lines
from hexpatrol.reports.outputs import DESCRIPTIONS, Outputs
from hexpatrol.world.run_options import RUN_OPTIONS, scenario_from_options
from hexpatrol.world.scenario import SITE_FIELDS, Scenario
from hexpatrol.world.site_options import refuse_graph, site_options

if TYPE_CHECKING:
    from hexpatrol.sites.site import Site

_FIELDS = (
    *SITE_FIELDS,
    "revisit",
    "terrain",
    "terrain_error_m",
    "hex_size_m",
    "speed_m_s",
    "agents",
)
_SKETCH_COLUMNS, _SKETCH_ROWS = 72, 20
_MAX_ZONE_ROWS = 20
_MAX_PLACES = 5


@run_options(without=[name for name, option in RUN_OPTIONS.items() if option.field not in _FIELDS])
def command(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE",
            help="GeoJSON, KML, KMZ, GeoPackage, zipped shapefile, GPX, CSV, .plan, .poly, .fen, "
            ".waypoints, a .graph or GraphML, or 'example'.",
        ),
    ],
    options: dict[str, Any],
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the site (.png, .svg or .pdf).")
    ] = None,
    fleet_file: Annotated[
        Path | None,
        typer.Option("--fleet", metavar="FILE", help="See the ground as this fleet's drones do."),
    ] = None,
    cells: Annotated[Path | None, typer.Option(metavar="FILE", help=DESCRIPTIONS["cells"])] = None,
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Check and draw a site, and name the ground that no drone can see or follow."""
    scenario = scenario_from_options(options | {"site": file})
    if scenario.on_graph:
        if fleet_file:
            refuse_graph(scenario)
        _describe_graph(scenario, Outputs(plot=plot, cells=cells), replace, as_json)
        return

    from hexpatrol.sites.assembly import load_site, read_site

    # A bad file is refused before the slow imports. The text below names what is left out.
    site = load_site(site_options(scenario)) if as_json else read_site(site_options(scenario))

    from hexpatrol.experiments.site_survey import survey
    from hexpatrol.flight.fleet import load_fleet
    from hexpatrol.reports.cell_table import write_cells

    found = survey(site, scenario, load_fleet(fleet_file) if fleet_file else None)
    arena, facts = found.arena, found.facts
    sources = [options["scenario"] or "", str(fleet_file or "")]
    Outputs(plot=plot, cells=cells).check_on(scenario, arena, sources, replace)
    if plot:
        from hexpatrol.reports.figures.site import save_site_figure

        save_site_figure(found, plot)
    if cells:
        write_cells(cells, arena)
    if as_json:
        print_json(facts)
    else:
        _print(facts, _sketch(arena.ground))


def _describe_graph(scenario: Scenario, outputs: Outputs, replace: bool, as_json: bool) -> None:
    from hexpatrol.navigation.covers import find_cover
    from hexpatrol.reports.cell_table import write_cells
    from hexpatrol.world.arena import load_arena

    arena = load_arena(scenario)
    graph = arena.graph
    assert graph is not None
    outputs.check_on(scenario, arena, replace=replace)
    if outputs.plot:
        from hexpatrol.reports.figures.site import save_graph_figure

        save_graph_figure(arena, outputs.plot)
    if outputs.cells:
        write_cells(outputs.cells, arena)
    rows = {
        "vertices": ("Vertices", len(graph)),
        "edges": ("Edges", len(graph.pairs)),
        "closed_walk_m": (
            "Shortest closed walk found (m)",
            find_cover(graph.distances_m, [1]).wait,
        ),
        "step_s": ("A step (s)", arena.rules.step_s),
        "steps": ("Steps in an episode", arena.episode_steps(scenario)),
    }
    if as_json:
        print_json({"name": arena.ground.name, "map": "graph"} | {k: rows[k][1] for k in rows})
        return
    table = new_table(arena.ground.name, "")
    for label, value in rows.values():
        table.add_row(label, f"{value:,.7g}")
    console().print(table)


def _sketch(site: "Site") -> str:
    import numpy as np
    import shapely

    west, south, east, north = site.outline.bounds
    # A character is about twice as tall as it is wide.
    width_m = max((east - west) / _SKETCH_COLUMNS, (north - south) / _SKETCH_ROWS / 2)
    x_m, y_m = np.meshgrid(
        np.arange(west + width_m / 2, east + width_m / 2, width_m),
        np.arange(north - min(width_m, (north - south) / 2), south, -2 * width_m),
    )
    marks = np.full(x_m.shape, " ")
    layers = [(site.outline, "."), *((zone.shape, "+") for zone in site.priority)]
    for shape, mark in [*layers, *((zone.shape, "x") for zone in site.no_fly)]:
        marks[shapely.contains_xy(shape, x_m, y_m)] = mark
    return "\n".join("  " + "".join(row).rstrip() for row in marks)


def _print(facts: Mapping[str, Any], sketch: str) -> None:
    from hexpatrol.experiments.site_survey import seen_extent

    output, origin = console(), facts["origin"]
    output.print(f"{facts['name']}, at latitude {origin['lat']}, longitude {origin['lon']}\n")
    output.print(f"{sketch}\n\n  North is up.  . area   + priority   x no-fly", soft_wrap=True)
    table = new_table("", "")
    table.show_header = False
    table.add_row("Area, less no-fly zones", f"{facts['area_m2']:,.0f} m²")
    table.add_row("Cells", f"{facts['cells']:,} of {facts['hex_size_m']:.3g} m")
    uncovered = f"{facts['uncovered_m2']:,.0f} m² ({facts['uncovered_share']:.1%})"
    table.add_row("Not covered by any cell", uncovered)
    table.add_row("One drone's lap, about", f"{facts['lap_s']:,.0f} s")
    table.add_row("Default half-life", f"{facts['half_life_s']:,.0f} s")
    table.add_row("Default episode", f"{facts['steps']:,} steps")
    if terrain := facts["terrain"]:
        table.add_row("Ground", f"{terrain['lowest_m']:,.0f} to {terrain['highest_m']:,.0f} m")
        table.add_row(
            "Terrain's pixel and error", "{pixel_m:g} m, ± {error_m:g} m".format(**terrain)
        )
        top_m = terrain["top_layer_m"]
        table.add_row("Highest layer that can follow it", f"{top_m:g} m" if top_m > 0 else "none")
    if facts["unseeable"] is not None:
        table.add_row(f"Seen from {facts['layer_m']:.3g} m", seen_extent(facts))
    if facts["revisit_s"]:
        table.add_row("Revisit limit", f"{facts['revisit_s']:g} s")
    for zone in facts["watched"][:_MAX_ZONE_ROWS]:
        line = f"a line of {zone['length_m']:,.0f} m" if zone["length_m"] else "a point"
        extent = f"{zone['area_m2']:,.0f} m²" if zone["area_m2"] else line
        table.add_row(f"Every {zone['revisit_s']:g} s: {zone['name']}", extent)
    for zone in facts["overflown"][:_MAX_ZONE_ROWS]:
        table.add_row(f"Overflown: {zone['name']}", f"{zone['height_m']:g} m high")
    for zone in sorted(facts["no_fly"], key=lambda zone: -zone["inside_m2"])[:_MAX_ZONE_ROWS]:
        inside = f"{zone['inside_m2']:,.0f} m² of the site" if zone["inside_m2"] else "outside it"
        high = f", {zone['height_m']:g} m high" if zone["height_m"] else ""
        table.add_row(f"No-fly: {zone['name']}", inside + high)
    for zone in facts["priority"][:_MAX_ZONE_ROWS]:
        table.add_row(
            f"Priority × {zone['priority']:g}: {zone['name']}", f"{zone['cells']:,} cells"
        )
    kinds = ("watched", "overflown", "no_fly", "priority")
    if more := sum(len(facts[kind][_MAX_ZONE_ROWS:]) for kind in kinds):
        table.add_row("More zones, listed by --json", f"{more:,}")
    output.print(table)
    steep = [
        "Too steep to follow: {area_m2:,.0f} m² at lat {lat}, lon {lon}.".format(**part)
        for part in facts["too_steep"]
    ]
    if more := len(steep[_MAX_PLACES:]):
        steep[_MAX_PLACES:] = [f"--json lists {more:,} more such places."]
    for note in [*steep, *unseeable_lines(facts), *facts["notes"]]:
        output.print(note, soft_wrap=True)
