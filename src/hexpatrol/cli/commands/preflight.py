"""`hexpatrol preflight`"""

import time
from pathlib import Path
from typing import Annotated, Any

import typer

from hexpatrol.cli.display import print_json
from hexpatrol.cli.options import JsonFlag, run_options
from hexpatrol.errors import UserError, require_extra
from hexpatrol.world.run_options import RUN_OPTIONS, refuse_settings, scenario_from_options

POLL_S = 0.05
_OF_THE_FENCE = {"site", "no_fly", "area", "avoid", "ignore", "part", "clearance", "ceiling"}
_OF_THE_LAYERS = {"terrain", "terrain_error", "fov", "altitude", "hex_size"}


@run_options(without=RUN_OPTIONS.keys() - _OF_THE_FENCE - _OF_THE_LAYERS)
def command(
    options: dict[str, Any],
    fleet_file: Annotated[Path, typer.Option("--fleet", metavar="FILE", help="The fleet file.")],
    vehicle: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Check only this one. May be repeated.")
    ] = None,
    set_parameters: Annotated[
        bool, typer.Option("--set-parameters", help="Give unsafe parameters their safe values.")
    ] = False,
    replace_fence: Annotated[
        bool, typer.Option("--replace-fence", help="Replace another onboard fence without asking.")
    ] = False,
    out: Annotated[
        Path,
        typer.Option(metavar="DIR", help="For the fences found on board, and the .tlog files."),
    ] = Path("preflight"),
    as_json: JsonFlag = False,
) -> None:
    """Say go or no-go for each vehicle, and upload the site's fence. Exit status 1 on a no-go."""
    require_extra("flight", "pymavlink", "serial")
    from hexpatrol.flight.connect import open_links
    from hexpatrol.flight.deployment import check_speed, deploy
    from hexpatrol.flight.fleet import load_fleet
    from hexpatrol.flight.preflight.preparation import prepare
    from hexpatrol.nodes.flight.plans import SIMULATED_FAULTS, require_ground

    fleet, scenario = load_fleet(fleet_file), scenario_from_options(options)
    refuse_settings(scenario, "pre-flight", SIMULATED_FAULTS)
    if "speed_m_s" in scenario.model_fields_set:  # otherwise the launch may yet be given another
        check_speed(scenario, fleet)
    indices = sorted(set(map(fleet.index_of, vehicle or ()))) or range(len(fleet.vehicles))
    deployment = deploy(scenario, fleet) if scenario.site else None
    if deployment is None or (frame := deployment.site.frame) is None:
        raise UserError("--site: pre-flight needs an area file with latitudes and longitudes")
    require_ground(scenario, fleet)
    fleet, airspace = deployment.fleet, deployment.airspace

    def may_replace(name: str, saved: Path) -> bool:
        typer.echo(f"{name} holds another fence, now saved as {saved}", err=True)
        try:
            return replace_fence or (not as_json and typer.confirm("Replace it?", err=True))
        except typer.Abort:  # nobody is there to ask
            return False

    opened = open_links(fleet, indices, airspace, frame, time.monotonic, out)
    try:
        inspectors = [inspector for _, inspector in opened]
        outcomes = prepare(inspectors, lambda: time.sleep(POLL_S), out, may_replace, set_parameters)
    finally:
        for link, _ in opened:
            link.close()

    go = not any(outcome.reasons for outcome in outcomes)
    if as_json:
        vehicles = [{"go": not outcome.reasons, **vars(outcome)} for outcome in outcomes]
        print_json({"go": go, "vehicles": vehicles})
    else:
        for outcome in outcomes:
            typer.echo(f"{outcome.name}: {'NO-GO' if outcome.reasons else 'GO'}")
            for line in [*(f"done: {change}" for change in outcome.changes), *outcome.reasons]:
                typer.echo(f"  {line}")
        if not set_parameters and any(outcome.unsafe_parameters for outcome in outcomes):
            typer.echo("No parameter was changed. --set-parameters sets the values given above.")
    raise typer.Exit(0 if go else 1)
