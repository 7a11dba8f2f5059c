"""`hexpatrol rehearse`."""

import re
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic import Field

from hexpatrol.cli.display import console, print_json, print_summary, progress_bar
from hexpatrol.cli.options import JsonFlag, run_options, settings_options
from hexpatrol.console.settings import require_console
from hexpatrol.errors import UserError, require_extra
from hexpatrol.files import user_path
from hexpatrol.flight.fleet import MAX_VEHICLES, Autopilot, load_fleet
from hexpatrol.nodes.flight.plans import SIMULATION_OPTIONS, Flight
from hexpatrol.settings import Settings, validate
from hexpatrol.world.run_options import scenario_from_options
from hexpatrol.world.scenario import DEFAULT_CEILING_M, File, Scenario, reaching, with_settings

if TYPE_CHECKING:
    from hexpatrol.nodes.flight.rehearsal import Rehearsal

_MANUAL = typer.Option("--manual", help="Give no orders: practise with `hexpatrol fleet`.")
_UNTIL_LATE = typer.Option("--until-late", help="End the patrol as soon as a zone is late.")
_ALARM = typer.Option(
    "--alarm",
    metavar="PLACE@S",
    help="Raise an alarm at LAT,LON or a zone, S seconds into the patrol. Repeatable.",
)
_CONSOLE = typer.Option(
    "--console", help="Serve the console. By default it then patrols for 1,800 s, in real time."
)
_SPEEDUP = 10
_WATCHABLE = {"duration": 1800, "speedup": 1}
_SITL = typer.Option(
    "--sitl",
    metavar="PATH",
    help="Fly your arducopter or px4 SITL program, not the emulator. Repeat it for a mixed fleet.",
)


class Script(Settings):
    autopilot: Autopilot = Field("px4", description="The one to emulate: px4 or arducopter.")
    spares: int = Field(0, ge=0, lt=MAX_VEHICLES, description="Spares, besides the agents.")
    fleet: File | None = Field(None, description="Simulate this fleet, in place of a made-up one.")
    duration: float = Field(
        300, gt=0, le=86_400, description="Seconds of patrol, from the first drone on station."
    )
    speedup: float = Field(
        _SPEEDUP, ge=0, description="At most this times real time; 0 is flat out."
    )
    out: Path = Field(Path("rehearsal"), description="Folder of the .tlog files and other records.")


def _flight(scenario: Scenario, script: Script, agents_given: bool, sitl: list[Path]) -> Flight:
    from hexpatrol.flight.deployment import made_up_arena, made_up_layer_m
    from hexpatrol.flight.layout import made_up_fleet
    from hexpatrol.simulation.firmware import find_programs
    from hexpatrol.world.ground.lookout import lowest_layer_m, scenario_camera

    autopilots = list(find_programs(sitl)) if sitl else [script.autopilot]
    if "autopilot" in script.model_fields_set and autopilots != [script.autopilot]:
        raise UserError(f"--sitl gives {' and '.join(autopilots)}: leave out --autopilot")
    calm = with_settings(scenario, wind_m_s=0.0)  # the wind blows on the vehicles, not the world
    out = user_path(script.out).absolute()
    if script.fleet is None:
        arena = made_up_arena(reaching(scenario, DEFAULT_CEILING_M))
        vehicles = scenario.agents + script.spares
        lowest_m = made_up_layer_m(scenario, arena, vehicles)
        fleet = made_up_fleet(
            arena.area,
            vehicles,
            script.spares,
            autopilots,
            site=arena.ground,
            lowest_m=lowest_m,
            camera=scenario_camera(scenario),
        )
        sank = lowest_m < lowest_layer_m(scenario)  # and so may need smaller cells
        return Flight.of(calm, fleet, "mavlink", out, None if sank else arena)
    if agents_given or script.model_fields_set & {"autopilot", "spares"}:
        raise UserError("--fleet sets the vehicles: leave out --agents, --autopilot and --spares")
    return Flight.of(calm, load_fleet(script.fleet), "mavlink", out)


def _drills(texts: list[str], flight: Flight, duration_s: float) -> list[tuple[float, str]]:
    from hexpatrol.flight.alarms.messages import Summons
    from hexpatrol.flight.alarms.targets import find_target

    drills = []
    for text in texts:
        place, _, when = text.rpartition("@")
        if not (place.strip() and (match := re.fullmatch(r"\s*(\d{1,9}(\.\d*)?) ?s?\s*", when))):
            raise UserError(f"--alarm: write LAT,LON@SECONDS or ZONE@SECONDS, not {text!r:.60}")
        if (at_s := float(match[1])) >= duration_s:
            raise UserError(f"--alarm: {at_s:g} s is not within the --duration of {duration_s:g} s")
        validate(Summons, {"place": place}, "--alarm")
        try:
            find_target(flight.site, flight.airspace, flight.arena.spots, place)
        except UserError as error:
            raise UserError(f"--alarm: {error}") from None
        drills.append((at_s, place))
    return drills


def _fly(rehearsal: "Rehearsal", script: Script, manual: bool, until_late: bool) -> None:
    world = rehearsal.world.world
    step_s = world.arena.rules.step_s
    duration_s = max(script.duration, step_s)
    with progress_bar("Rehearsing", duration_s) as progress:
        if not manual:
            rehearsal.crew.start()
        rehearsal.speedup = script.speedup
        while world.time_s < duration_s and not rehearsal.interrupted:
            # Whole steps, as only those are in the report.
            until_s = min((world.step + 1) * step_s - 1e-6, duration_s)
            rehearsal.crew.stand_by(until_s, progress, swapping=not manual)
            if until_late and world.watches[0].ever_late:
                break
        if rehearsal.interrupted:
            rehearsal.speedup = 0
        rehearsal.crew.recall()


def _print_verdict(verdict: dict[str, Any]) -> None:
    output, closest_m = console(), verdict["closest_pair_m"]
    if verdict["firmware"]:
        output.print(f"Flown on {' and '.join(verdict['firmware'])}", highlight=False)
    for vehicle in verdict["vehicles"]:
        place = f"landed {vehicle['from_pad_m']:.1f} m from its pad"
        outcome = place if vehicle["landed"] else "DID NOT LAND"
        if not vehicle["flew"]:
            outcome = f"did not take off ({vehicle['last_decision']})"
        output.print(f"{vehicle['name']}: {outcome}, battery {vehicle['battery']:.0%}")
    if verdict["onboard_failsafe"] == "land":
        output.print(
            "The failsafes were set so that a drone that loses its link LANDS WHERE IT IS, as "
            f"pre-flight will demand: {verdict['onboard_failsafe_reason']}."
        )
    else:
        output.print("The failsafes were set so that a drone that loses its link returns home.")
    if verdict["outcome"] == "no_patrol":
        output.print("NO VERDICT: no drone patrolled, so the rehearsal shows nothing.")
        return
    if None not in (verdict["least_clearance_m"], verdict["greatest_height_m"]):
        output.print(
            f"Over the ground: least clearance {verdict['least_clearance_m']:.1f} m "
            f"({verdict['too_low']} times too low), greatest height "
            f"{verdict['greatest_height_m']:.1f} m ({verdict['over_ceiling']} times too high)"
        )
    output.print(
        f"{'Safe' if verdict['safe'] else 'NOT SAFE'}: {verdict['fence_breaches']} fence breaches, "
        + (f"closest pair {closest_m:.1f} m, " if closest_m is not None else "")
        + f"lowest battery {verdict['lowest_battery']:.0%}, {verdict['battery_swaps']} swaps"
    )


def _print(rehearsal: "Rehearsal", verdict: dict[str, Any], out: Path, as_json: bool) -> None:
    world = rehearsal.world
    report = out / world.report.name if world.report else None
    if as_json:
        print_json((world.summary or {"alarms": []}) | verdict | {"out": out, "report": report})
        return
    if world.summary:
        print_summary(world.run.title, world.summary)
    _print_verdict(verdict)
    found = f"The shift report is {report}" if report else "There is no shift report"
    console().print(f"The records are in {out}. {found}", soft_wrap=True)


@run_options(without=SIMULATION_OPTIONS - {"agents", "wind", "wind_from"})
@settings_options(
    Script,
    "flags",
    autopilot="NAME",
    spares="N",
    fleet="FILE",
    duration="S",
    speedup="K",
    out="DIR",
)
def command(
    options: dict[str, Any],
    flags: dict[str, Any],
    sitl: Annotated[list[Path] | None, _SITL] = None,
    alarms: Annotated[list[str] | None, _ALARM] = None,
    with_console: Annotated[bool, _CONSOLE] = False,
    manual: Annotated[bool, _MANUAL] = False,
    until_late: Annotated[bool, _UNTIL_LATE] = False,
    as_json: JsonFlag = False,
) -> None:
    """Fly the whole stack against emulated vehicles or SITL. It cannot connect to an aircraft.

    Exit status 1 if the flight was not safe, a zone was late or unseeable, no drone came to an
    alarm, or no drone patrolled.
    """
    script = validate(Script, (_WATCHABLE if with_console else {}) | flags)
    scenario = scenario_from_options(options)
    if scenario.site is None:
        raise UserError("--site: a rehearsal needs an area file. Try --site example.")
    from hexpatrol.nodes.launch.composed import require_ros

    require_ros()
    require_extra("flight", "pymavlink", "serial")
    if with_console:
        require_console()
    flight = _flight(scenario, script, options["agents"] is not None, sitl or [])
    drills = _drills(alarms or [], flight, script.duration)
    from hexpatrol.nodes.flight.rehearsal import (
        NAMESPACE,
        console_process,
        enter_private_domain,
        rehearsing,
    )
    from hexpatrol.nodes.flight.shelving import shelve_records
    from hexpatrol.reports.shift.words import missed_alarms
    from hexpatrol.world.arena import has_limits
    from hexpatrol.world.failures import steady_wind_m_s
    from hexpatrol.world.ground.watch import Outcome

    if until_late and not has_limits(flight.site):
        raise UserError("--until-late needs a limit: give --revisit")
    watch = f"ROS_DOMAIN_ID={enter_private_domain()} hexpatrol fleet status --namespace {NAMESPACE}"
    console(stderr=True).print(f"Watch with: {watch}", soft_wrap=True)
    if shelf := shelve_records(flight.out):
        console(stderr=True).print(f"Moved the earlier records to {shelf}", soft_wrap=True)
    wind_m_s = steady_wind_m_s(scenario)
    # Nobody wants to wait for the checks and the climb, unless they gave the orders.
    speedup = script.speedup if manual or "speedup" in flags else _SPEEDUP
    output = sys.stderr if as_json else sys.stdout
    with (
        console_process(output) if with_console else nullcontext(),
        rehearsing(flight, speedup, sitl or (), wind_m_s) as rehearsal,
    ):
        for drill in drills:
            rehearsal.crew.plan_drill(*drill)
        _fly(rehearsal, script, manual, until_late)
        verdict = rehearsal.verdict()
        rehearsal.host.before_leaving(partial(_print, rehearsal, verdict, script.out, as_json))
    summary, failed = rehearsal.world.summary or {}, (Outcome.LATE, Outcome.UNSEEABLE)
    missed = any(z["limit_s"] and z["outcome"] in failed for z in summary.get("zones", ()))
    missed |= bool(missed_alarms(summary))
    raise typer.Exit(130 if rehearsal.interrupted else 0 if verdict["safe"] and not missed else 1)
