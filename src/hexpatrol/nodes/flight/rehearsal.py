"""The whole stack in one process, against simulated vehicles, on a clock that it steps itself.

Time waits for the work, so a slow computer makes a rehearsal slower and never makes it fail.
Every connection is one that the simulator has just opened on this computer.
"""

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from hexpatrol.errors import UserError
from hexpatrol.flight.alarms.messages import AlarmRequest, Receipt
from hexpatrol.flight.beacon import Call
from hexpatrol.flight.connect import commission, open_links
from hexpatrol.flight.emulator import Conditions, EmulatedFleet
from hexpatrol.flight.reasons import Answer
from hexpatrol.nodes.flight.fleet_node import FleetNode
from hexpatrol.nodes.flight.plans import Flight
from hexpatrol.nodes.flight.vehicle_node import VehicleNode
from hexpatrol.nodes.flight.world_node import FlightWorldNode
from hexpatrol.nodes.names import agent_name, join
from hexpatrol.nodes.patrol.policy_node import PolicyNode
from hexpatrol.nodes.process.host import Host, hosting
from hexpatrol.nodes.reservations import reserve
from hexpatrol.simulation.firmware.fleet import FirmwareFleet, check_simulated_ground
from hexpatrol.simulation.firmware.sandbox import PR_SET_PDEATHSIG
from hexpatrol.simulation.ground_crew import READY_LIMIT_S, GroundCrew
from hexpatrol.simulation.loop import Simulation
from hexpatrol.simulation.referee import Referee
from hexpatrol.simulation.vehicles import SimulatedFleet
from hexpatrol.sites.geo import GeoFrame

NAMESPACE = "/rehearsal"
TICK_S = 0.1
PRIVATE_DOMAINS = range(215, 233)  # their ports are clear of Linux's ephemeral ones
_SPIN_S = 0.0005
_STEADY_S = 5.0  # an autopilot's own checks pass a little after it has a position


def enter_private_domain() -> int:
    usual = os.environ.get("ROS_DOMAIN_ID")
    for domain in PRIVATE_DOMAINS:
        os.environ["ROS_DOMAIN_ID"] = str(domain)
        if str(domain) != usual and reserve("rehearsal"):
            return domain
    raise UserError(f"{len(PRIVATE_DOMAINS)} rehearsals are running already")


class Rehearsal(Simulation):
    """`speedup` is the most that its clock may outrun the real one; 0 is flat out.

    The vehicles are emulated, unless `sitl` names their firmwares' programs. `wind_m_s` blows
    towards east and north.
    """

    def __init__(
        self,
        host: Host,
        flight: Flight,
        speedup: float,
        cleanup: ExitStack,
        sitl: Sequence[Path] = (),
        wind_m_s: tuple[float, float] = (0.0, 0.0),
    ) -> None:
        self.host, self.speedup = host, speedup
        frame = flight.site.frame
        assert frame is not None
        anchor = frame.latitude_deg, frame.longitude_deg
        field = flight.airspace.settled(flight.fleet), flight.airspace.pads, anchor, self.clock
        self.simulator: SimulatedFleet
        self.firmware: list[str] = []  # each with its version and commit
        if sitl:
            check_simulated_ground(flight.fleet, flight.airspace)
            logs = flight.out / "firmware"
            self.simulator = FirmwareFleet(sitl, *field, wind_m_s, logs, flight.scenario.seed)
            self.firmware = self.simulator.firmware
        else:
            world = Conditions(wind_m_s), flight.airspace.relief
            self.simulator = EmulatedFleet(*field, flight.scenario.seed, *world)
        cleanup.enter_context(closing(self.simulator))
        self.flight = flight = replace(flight, fleet=self.simulator.fleet, wind_m_s=wind_m_s)
        self._await_positions(frame)
        commission(flight.fleet, flight.airspace, frame, self.clock, self._advance)

        self.world = host.add(FlightWorldNode(flight=flight, clock=self.clock, namespace=NAMESPACE))
        host.add(FleetNode(rehearsed=True, namespace=NAMESPACE))
        self.policies: list[PolicyNode] = []
        self.vehicles: list[VehicleNode] = []
        for agent, spec in enumerate(self.world.run.policies):
            place = {"namespace": join(NAMESPACE, agent_name(agent)), "lean": True}
            self.policies.append(host.add(PolicyNode(parameters={"policy": spec.source}, **place)))
            self.vehicles.append(host.add(VehicleNode(flight=flight, clock=self.clock, **place)))

        # A policy gets as much real time to answer as it would in flight.
        self.answer_limit_s = self.world.run.arena.rules.step_s
        self.machines = {agent: node.machine for agent, node in enumerate(self.vehicles)}
        self.scorer = self.world.scorer
        self.referee = Referee(flight.fleet, flight.airspace, self.simulator.vehicles)
        self.crew = GroundCrew(self)
        self._due_s = time.monotonic()

    @property
    def interrupted(self) -> bool:
        return self.host.interrupted

    def order(self, index: int, call: Call) -> Answer:
        return self.vehicles[index].order(call)

    def request(self, request: AlarmRequest) -> Receipt | None:
        return self.world.desk.dispatcher.serve(request, self.now_s)

    def tick(self) -> None:
        self._advance()
        for node in self.vehicles:
            node.tick()
        self.host.spin_briefly(_SPIN_S)
        step, started = self.world.world.step, self.world.journal
        self.world.tick()
        if (self.world.world.step, self.world.journal) != (step, started):
            deadline_s = time.monotonic() + self.answer_limit_s
            while self.world.unanswered and time.monotonic() < deadline_s:
                self.host.spin_briefly(_SPIN_S)
        self.referee.watch(TICK_S)
        if self.speedup:
            self._due_s = max(self._due_s + TICK_S / self.speedup, time.monotonic() - TICK_S)
            if (wait_s := self._due_s - time.monotonic()) > _SPIN_S:
                self.host.spin_briefly(wait_s)

    def verdict(self) -> dict[str, Any]:
        return self.crew.debrief() | {"firmware": self.firmware}

    def _await_positions(self, frame: GeoFrame) -> None:
        """Pre-flight gives the reason for any vehicle that has none in the end."""
        fleet, airspace = self.flight.fleet, self.flight.airspace
        with ExitStack() as cleanup:
            opened = open_links(
                fleet, range(len(fleet.vehicles)), airspace, frame, self.clock, None
            )
            links = [cleanup.enter_context(closing(link)) for link, _ in opened]
            lacking_s, end_s = self.now_s, self.now_s + READY_LIMIT_S
            while self.now_s < min(lacking_s + _STEADY_S, end_s):
                if self.host.interrupted:
                    raise KeyboardInterrupt
                self._advance()
                if sum(link.poll().position_ok for link in links) < len(links):
                    lacking_s = self.now_s

    def _advance(self) -> None:
        self.now_s += TICK_S
        self.simulator.step()


@contextmanager
def rehearsing(
    flight: Flight,
    speedup: float,
    sitl: Sequence[Path] = (),
    wind_m_s: tuple[float, float] = (0.0, 0.0),
) -> Iterator[Rehearsal]:
    """Call `enter_private_domain` first. The shift report is written on the way out."""
    with ExitStack() as cleanup, hosting(False, ["--ros-args", "--log-level", "warn"]) as host:
        yield Rehearsal(host, flight, speedup, cleanup, sitl, wind_m_s)


@contextmanager
def console_process(output: TextIO) -> Iterator[None]:
    """The console, in a process of its own as in a flight. It stays until the drones are down."""
    command = [sys.executable, "-m", "hexpatrol", "console", "--namespace", NAMESPACE]
    # It ends with us, however we end.
    orphaned = partial(ctypes.CDLL(None).prctl, PR_SET_PDEATHSIG, signal.SIGTERM)
    with subprocess.Popen(
        command, stdout=output, start_new_session=True, preexec_fn=orphaned
    ) as child:
        try:
            yield
        finally:
            child.terminate()
