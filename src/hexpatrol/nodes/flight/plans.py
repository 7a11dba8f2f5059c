"""The options of a flight, and the processes that its launch starts. Needs no ROS."""

from __future__ import annotations

import hashlib
import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from hexpatrol.console.settings import ConsoleSettings, require_console
from hexpatrol.errors import UserError, require_extra
from hexpatrol.files import check_writable
from hexpatrol.flight.fleet import MAX_VEHICLES, Fleet, load_fleet
from hexpatrol.nodes.flight.names import FLIGHT_NAMESPACE
from hexpatrol.nodes.flight.relay.keys import HOW_TO_MAKE, read_key
from hexpatrol.nodes.launch.plan import LaunchFile, LaunchPlan, Process, check_bag_folder
from hexpatrol.nodes.names import absolute_namespace, agent_name, join
from hexpatrol.nodes.patrol.plans import RUN_PARAMETERS, rviz_view
from hexpatrol.nodes.process.network import require_fast_dds
from hexpatrol.nodes.settings import RECORD_DESCRIPTION, Reach, describe, pick
from hexpatrol.settings import Settings, validate
from hexpatrol.world.run_options import options_of, refuse_settings, scenario_from_options
from hexpatrol.world.scenario import File, Scenario, listed

if TYPE_CHECKING:
    from hexpatrol.experiments.run import Run
    from hexpatrol.flight.airspace import Airspace
    from hexpatrol.sites.site import Site
    from hexpatrol.world.arena import Arena

SIMULATED_FAULTS = dict.fromkeys(
    (
        *("fail", "join", "blackout", "message_loss", "message_delay_steps"),
        *("position_error_m", "wind_m_s", "gust_m_s", "radio_range_m"),
    ),
    "it is a simulated fault",
)
# The fleet file sets the team, an operator ends the flight, and the faults are real.
_NOT_FLOWN = {
    **dict.fromkeys(("steps", "duration_s"), "an operator ends it, or --duration a rehearsal"),
    "speeds_m_s": "a flown team has one speed",
}
SIMULATION_OPTIONS = options_of({"agents", "wind_from_deg", *_NOT_FLOWN, *SIMULATED_FAULTS})
Names = Annotated[tuple[str, ...], BeforeValidator(listed)]


class FlightFiles(Settings):
    fleet: File = Field(description="The fleet file.")
    backend: Annotated[Literal["mavlink", "topics"], BeforeValidator(str.lower)] = Field(
        "mavlink", description="mavlink, or topics for robots that give pose and take safe_cmd_vel."
    )
    out: File = Field(
        default_factory=lambda: Path("flights", f"{datetime.now():%Y-%m-%d_%H%M%S}").absolute(),
        description="Folder of the records. Default: flights/DATE_TIME.",
    )


class FlightLayout(Reach):
    namespace: str = Field(FLIGHT_NAMESPACE, description="Namespace of every node and topic.")
    rviz: bool = Field(False, description="Open RViz.")
    console: bool = Field(False, description="Serve the console, and print its links.")
    vehicle: Names = Field(
        (), description="Start only this vehicle's two nodes, as on the drone's own computer."
    )
    external: Names = Field((), description="Vehicles whose nodes run elsewhere, with commas.")
    network: bool = Field(False, description="Span computers. It needs keys, which imply it.")
    keys: File | None = Field(None, description="The fleet's keys, from `hexpatrol fleet keys`.")
    use_sim_time: bool = Field(
        False, description="The robots of backend:=topics are simulated: follow /clock."
    )
    record: File | None = Field(None, description=RECORD_DESCRIPTION)
    replace: bool = Field(False, description="Replace an earlier bag in that folder.")


class BagRole(Settings):
    record: File = Field(description=RECORD_DESCRIPTION)
    replace: bool = Field(False, description="Replace an earlier bag in that folder.")
    vehicles: int = Field(ge=1, le=MAX_VEHICLES, description="The number of vehicles in the fleet.")
    setpoints: bool = Field(True, description="Whether every safe_cmd_vel is a TwistStamped.")


FLIGHT_PARAMETERS = {
    **{name: text for name, text in RUN_PARAMETERS.items() if name not in SIMULATION_OPTIONS},
    **{name: str(field.description) for name, field in FlightFiles.model_fields.items()},
}
_OF_CONSOLE = {f"console_{name}": text for name, text in describe(ConsoleSettings).items()}
FLIGHT_ARGUMENTS = FLIGHT_PARAMETERS | describe(FlightLayout) | _OF_CONSOLE
_NO_LATITUDES = "site: MAVLink vehicles need an area file with latitudes"


@dataclass(frozen=True)
class Flight:
    """What every node of a flight is given."""

    scenario: Scenario
    fleet: Fleet
    arena: Arena
    airspace: Airspace
    backend: str
    out: Path
    wind_m_s: tuple[float, float] | None = None  # towards east and north, if it is simulated

    @classmethod
    def of(
        cls, scenario: Scenario, fleet: Fleet, backend: str, out: Path, arena: Arena | None = None
    ) -> Flight:
        """`arena` is the one for which the fleet was made up."""
        from hexpatrol.flight.deployment import check_speed, deploy

        _refuse_unused(scenario, fleet)
        check_speed(scenario, fleet)
        if backend == "mavlink":
            require_extra("flight", "pymavlink", "serial")
            if scenario.site is None:
                raise UserError(_NO_LATITUDES)
        flown = deploy(scenario, fleet, arena)
        if backend == "mavlink" and flown.site.frame is None:
            raise UserError(_NO_LATITUDES)
        check_writable(out / "probe")
        return cls(flown.scenario, flown.fleet, flown.arena, flown.airspace, backend, out)

    @property
    def site(self) -> Site:
        return self.arena.ground

    @cached_property
    def fingerprint(self) -> str:
        """Equal on two computers only if their layers, pads, limits, fence and floor agree."""
        local = {"vehicles": {"__all__": {"connection", "signing_key_file", "thin_link", "robot"}}}
        region = self.airspace.region
        shape = [round(value) for value in (*region.bounds, region.length, region.area / 10)]
        ground = self.airspace.relief.summary, self.airspace.heights_from_file
        text = f"{self.fleet.model_dump_json(exclude=local)} {self.site.frame} {shape} {ground}"
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    def prepare(self) -> Run:
        from hexpatrol.experiments.run import prepare

        return prepare(self.scenario, self.arena)


def _refuse_unused(scenario: Scenario, fleet: Fleet) -> None:
    unused = SIMULATED_FAULTS | _NOT_FLOWN
    if scenario.agents != len(fleet.vehicles):  # a scenario may count the spares too
        unused["agents"] = f"the fleet file keeps {fleet.on_station} on station"
    refuse_settings(scenario, "a flight", unused, agents=fleet.on_station)


def require_ground(scenario: Scenario, fleet: Fleet) -> None:
    """Before aircraft fly. A hill that nobody mentioned must not pass for level ground."""
    if not scenario.states_ground and any(vehicle.flies for vehicle in fleet.vehicles):
        raise UserError(
            "terrain: say what the ground is like. Give an elevation file, or 'flat' if the area "
            "and the ways to the pads are level: terrain:=flat to a launch, or --terrain flat."
        )


def read_flight(options: Mapping[str, Any], simulated_time: bool = False) -> Flight:
    if not options.get("fleet"):
        raise UserError("fleet: give the fleet file, as fleet:=FILE")
    files = pick(FlightFiles, options)
    fleet, scenario = load_fleet(files.fleet), scenario_from_options(options)
    if files.backend == "mavlink":
        if simulated_time:
            raise UserError("use_sim_time: MAVLink vehicles fly in real time only")
        fleet.require_mavlink(terrain=bool(scenario.terrain_files))
    flight = Flight.of(scenario, fleet, files.backend, files.out)
    require_ground(scenario, fleet)
    return flight


def _check_reach(layout: FlightLayout) -> None:
    if middleware := os.environ.get("RMW_IMPLEMENTATION"):  # each node checks the default
        require_fast_dds(middleware)
    if layout.keys:
        read_key(layout.keys)
        if layout.use_sim_time:
            raise UserError("use_sim_time: simulated robots run on one computer: leave out keys")
    elif layout.network or layout.vehicle or layout.external:
        raise UserError(f"a flight on several computers needs keys:=FILE. {HOW_TO_MAKE}")


def _attendants(layout: FlightLayout, fleet: Fleet, here: list[int]) -> list[Process]:
    team, agents, processes = (absolute_namespace(layout.namespace),), len(fleet.vehicles), []
    if not layout.vehicle:
        processes.append(Process("fleet", "fleet", team))
    if layout.keys:
        role = {"keys": layout.keys, "vehicles": agents, "world": not layout.vehicle}
        role["here"] = ",".join(map(str, here))
        processes.append(Process("relay", "relay", team, role, respawns=True))
    if layout.record:
        check_bag_folder(layout.record, layout.replace)
        stamped = all(vehicle.robot.stamped for vehicle in fleet.vehicles)
        role = {"record": layout.record, "replace": layout.replace, "vehicles": agents}
        processes.append(Process("flight_bag", "bag", team, role | {"setpoints": stamped}))
    return processes


def _console(layout: FlightLayout, options: Mapping[str, Any]) -> list[Process]:
    """Its settings are checked now, while a mistake still stops the launch."""
    given = {name: options[name] for name in _OF_CONSOLE if options.get(name) not in (None, "")}
    if not layout.console:
        if given:
            raise UserError(f"{min(given)}: this needs console:=true")
        return []
    if layout.vehicle:
        raise UserError("console: it runs beside the world node, so leave out vehicle")
    require_console()
    own = {name.removeprefix("console_"): value for name, value in given.items()}
    validate(ConsoleSettings, own, "console").check_files()
    return [Process("console", "console", (absolute_namespace(layout.namespace),), own)]


def plan_flight(options: Mapping[str, Any]) -> LaunchPlan:
    layout = pick(FlightLayout, options)
    _check_reach(layout)
    console = _console(layout, options)
    team, flight = absolute_namespace(layout.namespace), read_flight(options, layout.use_sim_time)
    run, fleet = flight.prepare(), flight.fleet
    given = {n: options[n] for n in FLIGHT_PARAMETERS if options.get(n) not in (None, "", [])}
    given["out"] = flight.out

    chosen = set(map(fleet.index_of, layout.vehicle)) or set(range(len(fleet.vehicles)))
    chosen -= set(map(fleet.index_of, layout.external))
    # None is essential: vehicles come home by themselves when the world dies.
    processes = [] if layout.vehicle else [Process("flight_world", "world", (team,), given)]
    processes += _attendants(layout, fleet, sorted(chosen)) + console
    by_connection = defaultdict(list)  # one socket can have only one reader
    for agent in sorted(chosen):
        namespace = join(team, agent_name(agent))
        connection = fleet.vehicles[agent].connection if flight.backend == "mavlink" else None
        by_connection[connection or namespace].append(namespace)
        policy = {"policy": run.policies[agent].source}
        processes.append(Process("agent", "policy", (namespace,), policy))
    processes += [Process("vehicle", "vehicle", tuple(n), given) for n in by_connection.values()]
    view = rviz_view(run, "flight.rviz") if layout.rviz else None
    return LaunchPlan(layout.model_copy(update={"network": False}), processes, view)


FLIGHT_LAUNCH = LaunchFile(FLIGHT_ARGUMENTS, plan_flight, FLIGHT_NAMESPACE)
