"""The whole stack in one process, against simulated vehicles, on a clock that it steps itself.

Time waits for the work, so a slow computer makes a rehearsal slower and never makes it fail.
Every connection is one that the simulator has just opened on this computer.
"""

import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

from hexpatrol.errors import UserError
from hexpatrol.flight.beacon import Order, State
from hexpatrol.flight.client import ALL, DirectTransport, FleetClient
from hexpatrol.flight.connect import commission, open_links
from hexpatrol.flight.emulator import Conditions, EmulatedFleet
from hexpatrol.flight.returns import plan_returns
from hexpatrol.flight.status import Heard
from hexpatrol.flight.trials.missions import MIN_DISTANCE_M
from hexpatrol.nodes.claims import claim
from hexpatrol.nodes.flight.fleet_node import FleetNode
from hexpatrol.nodes.flight.plans import Flight
from hexpatrol.nodes.flight.vehicle_node import VehicleNode
from hexpatrol.nodes.flight.world_node import FlightWorldNode
from hexpatrol.nodes.host import Host, hosting
from hexpatrol.nodes.names import agent_name, join
from hexpatrol.nodes.patrol.policy_node import PolicyNode
from hexpatrol.simulation.firmware import FirmwareFleet
from hexpatrol.simulation.vehicles import SimulatedFleet
from hexpatrol.world.geo import GeoFrame

NAMESPACE = "/rehearsal"
STEP_S = 0.1
PRIVATE_DOMAINS = range(215, 233)  # their ports are clear of Linux's ephemeral ones
_SPIN_S = 0.0005
_SETTLE_S = 12.0  # for nodes to hear each other, and links their vehicles
_STEADY_S = 5.0  # an autopilot's own checks pass a little after it has a position
_BOOT_S = 60.0  # ArduCopter takes 42 s to find its position
_READY_LIMIT_S = 2 * _BOOT_S
_LAUNCH_LIMIT_S = 300.0


def enter_private_domain() -> int:
    usual = os.environ.get("ROS_DOMAIN_ID")
    for domain in PRIVATE_DOMAINS:
        os.environ["ROS_DOMAIN_ID"] = str(domain)
        if str(domain) != usual and claim("rehearsal"):
            return domain
    raise UserError(f"{len(PRIVATE_DOMAINS)} rehearsals are running already")


class Rehearsal:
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
        self.now_s = 0.0
        frame = flight.site.frame
        assert frame is not None
        anchor = frame.latitude_deg, frame.longitude_deg
        field = flight.fleet, flight.airspace.pads, anchor, self.clock
        self.simulator: SimulatedFleet
        self.firmware: list[str] = []  # each with its version and commit
        if sitl:
            logs = flight.out / "firmware"
            self.simulator = FirmwareFleet(sitl, *field, wind_m_s, logs, flight.scenario.seed)
            self.firmware = self.simulator.firmware
        else:
            self.simulator = EmulatedFleet(*field, flight.scenario.seed, Conditions(wind_m_s))
        cleanup.enter_context(closing(self.simulator))
        self.flight = flight = replace(flight, fleet=self.simulator.fleet)
        self._await_positions(frame)
        commission(flight.fleet, flight.airspace, frame, self.clock, self._advance)
        self._settled_s = self.now_s + _SETTLE_S

        self.world = host.add(FlightWorldNode(flight=flight, clock=self.clock, namespace=NAMESPACE))
        host.add(FleetNode(namespace=NAMESPACE))
        self.policies: list[PolicyNode] = []
        self.vehicles: list[VehicleNode] = []
        for agent, spec in enumerate(self.world.run.policies):
            place = {"namespace": join(NAMESPACE, agent_name(agent)), "lean": True}
            self.policies.append(host.add(PolicyNode(parameters={"policy": spec.source}, **place)))
            self.vehicles.append(host.add(VehicleNode(flight=flight, clock=self.clock, **place)))

        names = [node.name for node in self.vehicles]
        transport = DirectTransport(
            names, lambda a, call: self.vehicles[a].order(call), self._heard
        )
        self.client = FleetClient(transport, self.clock, self.step)

        # A policy gets as much real time to answer as it would in flight.
        self.answer_limit_s = self.world.run.arena.rules.step_s
        self.closest_m, self.lowest_charge = math.inf, 1.0
        self.breached: set[int] = set()
        self.flown: set[int] = set()
        self.swaps = 0
        self._landed_s: dict[int, float] = {}
        self._due_s = time.monotonic()

    def clock(self) -> float:
        return self.now_s

    def step(self) -> None:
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
        self._judge()
        if self.speedup:
            self._due_s = max(self._due_s + STEP_S / self.speedup, time.monotonic() - STEP_S)
            if (wait_s := self._due_s - time.monotonic()) > _SPIN_S:
                self.host.spin_briefly(wait_s)

    def run(self, seconds: float, until: Callable[[], object] = bool) -> bool:
        """Step for that long, or until the condition holds. Says whether it did."""
        end_s = self.now_s + seconds
        while self.now_s < end_s:
            self.step()
            if until():
                return True
        return False

    def start(self) -> None:
        """Do what an operator would, and return once a drone is on station."""

        def ready() -> bool:
            objections = (node.machine.own_objections() for node in self.vehicles)
            return self.now_s >= self._settled_s and not any(objections)

        def on_station() -> bool:
            states = [node.machine.state for node in self.vehicles]
            return bool(self.world.journal) and State.PATROL in states

        self.run(_READY_LIMIT_S, lambda: ready() or self.host.interrupted)
        if self.host.interrupted:
            return
        orders = self.client.submit(Order.START), self.client.submit(Order.RELEASE, ALL)
        self.run(math.inf, lambda: all(o.poll() for o in orders) or self.host.interrupted)
        for dispatch in orders:
            for name, answer in dispatch.answers.items():
                if not answer.accepted:
                    raise UserError(f"{name}: {answer.reason}")
        self.run(_LAUNCH_LIMIT_S, lambda: on_station() or self._down() or self.host.interrupted)
        if not (on_station() or self.host.interrupted):
            reasons = [f"{node.name}: {node.machine.reason}" for node in self.vehicles]
            raise UserError(f"no drone reached its station. {'. '.join(reasons)}")

    def swap_batteries(self) -> None:
        """Be the ground crew: swap the battery of each drone that has landed, and release it."""
        for agent, node in enumerate(self.vehicles):
            vehicle = self.simulator.vehicles[agent]
            on_pad = math.dist(vehicle.position[:2], self.flight.airspace.pads[agent]) < 3
            if node.machine.state is not State.GROUNDED or agent not in self.flown or not on_pad:
                self._landed_s.pop(agent, None)
                continue
            waited_s = self.now_s - self._landed_s.setdefault(agent, self.now_s)
            if vehicle.charge < self.flight.fleet.limits.takeoff_battery:
                if waited_s > self.flight.fleet.limits.swap_s - _BOOT_S:
                    vehicle.swap_battery()
                    self.swaps += 1
            elif waited_s > self.flight.fleet.limits.swap_s and not node.machine.own_objections():
                self.client.submit(Order.RELEASE, node.name)
                del self._landed_s[agent]

    def recall(self) -> None:
        self.client.return_home()
        fleet = self.flight.fleet
        self.run(max(fleet.airframe_of(v).endurance_s for v in fleet.vehicles), self._down)

    def verdict(self) -> dict[str, Any]:
        """From the simulator's true state, not from what the nodes believe."""
        vehicles = [
            {
                "name": node.name,
                "flew": agent in self.flown,
                "landed": not truth.armed and not truth.crashed,
                "from_pad_m": math.dist(truth.position[:2], self.flight.airspace.pads[agent]),
                "battery": truth.charge,
                "last_decision": node.machine.reason,
            }
            for agent, (node, truth) in enumerate(
                zip(self.vehicles, self.simulator.vehicles, strict=True)
            )
        ]
        clear = self.closest_m >= MIN_DISTANCE_M and not self.breached and self.lowest_charge > 0
        mishap = not (clear and all(vehicle["landed"] for vehicle in vehicles))
        patrolled = self.world.world.step > 0  # without a patrol, there is nothing to call safe
        returns = plan_returns(self.flight.fleet, self.flight.airspace)
        return {
            "safe": patrolled and not mishap,
            "outcome": "unsafe" if mishap else "safe" if patrolled else "no_patrol",
            "onboard_failsafe": "return" if returns.allowed else "land",
            "onboard_failsafe_reason": returns.refusal or None,
            "fence_breaches": len(self.breached),
            "closest_pair_m": self.closest_m if math.isfinite(self.closest_m) else None,
            "lowest_battery": self.lowest_charge,
            "battery_swaps": self.swaps,
            "firmware": self.firmware,
            "vehicles": vehicles,
        }

    def _await_positions(self, frame: GeoFrame) -> None:
        """Pre-flight gives the reason for any vehicle that has none in the end."""
        fleet, airspace = self.flight.fleet, self.flight.airspace
        with ExitStack() as cleanup:
            opened = open_links(
                fleet, range(len(fleet.vehicles)), airspace, frame, self.clock, None
            )
            links = [cleanup.enter_context(closing(link)) for link, _ in opened]
            lacking_s, end_s = self.now_s, self.now_s + _READY_LIMIT_S
            while self.now_s < min(lacking_s + _STEADY_S, end_s):
                if self.host.interrupted:
                    raise KeyboardInterrupt
                self._advance()
                if sum(link.poll().position_ok for link in links) < len(links):
                    lacking_s = self.now_s

    def _heard(self, agent: int) -> Heard:
        machine = self.vehicles[agent].machine
        return Heard(machine.beacon, machine.telemetry.mode_name, self.now_s)

    def _down(self) -> bool:
        return all(node.machine.state is State.GROUNDED for node in self.vehicles)

    def _advance(self) -> None:
        self.now_s += STEP_S
        self.simulator.step()

    def _judge(self) -> None:
        flying = {a: v for a, v in enumerate(self.simulator.vehicles) if v.airborne}
        self.flown.update(flying)
        for agent, vehicle in flying.items():
            self.lowest_charge = min(self.lowest_charge, vehicle.charge)
            if not self.flight.airspace.region_boundary.holds(*vehicle.position[:2]):
                self.breached.add(agent)
        for one, other in combinations(flying.values(), 2):
            self.closest_m = min(self.closest_m, math.dist(one.position, other.position))


@contextmanager
def rehearsing(
    flight: Flight,
    speedup: float,
    sitl: Sequence[Path] = (),
    wind_m_s: tuple[float, float] = (0.0, 0.0),
) -> Iterator[Rehearsal]:
    """Call `enter_private_domain` first. The coverage report is written on the way out."""
    with ExitStack() as cleanup, hosting(False, ["--ros-args", "--log-level", "warn"]) as host:
        yield Rehearsal(host, flight, speedup, cleanup, sitl, wind_m_s)
