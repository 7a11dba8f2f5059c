"""A fleet of point masses, each behind its own state machine, on one simulated clock."""

import random
from collections.abc import Callable
from functools import partial

from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.beacon import Beacon, Order
from hexpatrol.flight.fleet import Fleet
from hexpatrol.flight.motion import Point
from hexpatrol.flight.multicopter import CALM
from hexpatrol.flight.reasons import Answer
from hexpatrol.flight.returns import plan_returns
from hexpatrol.flight.safety.drone import Decision
from hexpatrol.flight.safety.machine import SafetyMachine
from hexpatrol.flight.trials.pointmass import PointMass

TICK_S = 0.2  # the slowest that a vehicle node may run


class Field:
    def __init__(
        self, fleet: Fleet, airspace: Airspace, seed: int = 0, wind_m_s: Point = CALM
    ) -> None:
        """The wind blows towards east and north."""
        self.fleet, self.airspace = fleet, airspace
        self.now_s = 0.0
        self.decisions: list[tuple[int, Decision]] = []
        self.unheard: set[int] = set()  # these neither hear the others nor are heard
        self.beacon_loss = 0.0
        self._random = random.Random(seed)
        self._beacons: list[Beacon] = []
        returns = plan_returns(fleet, airspace)
        self.vehicles = [
            PointMass(
                fleet,
                index,
                pad,
                self.clock,
                self._random.getrandbits(32),
                returns=returns,
                wind_m_s=wind_m_s,
            )
            for index, pad in enumerate(airspace.pads)
        ]
        self.machines: dict[int, SafetyMachine] = {}
        for index in range(len(self.vehicles)):
            self.start_node(index)

    def clock(self) -> float:
        return self.now_s

    def start_node(self, index: int) -> None:
        vehicle, log = self.vehicles[index], partial(self._log, index)
        self.machines[index] = SafetyMachine(
            index, self.fleet, self.airspace, vehicle, vehicle, self.clock, log
        )

    def kill_node(self, index: int) -> None:
        self.machines.pop(index, None)
        self.vehicles[index].close()

    def order_all(self, order: Order) -> list[Answer]:
        return [machine.order(order) for machine in self.machines.values()]

    def tick(self) -> None:
        self.now_s += TICK_S
        for vehicle in self.vehicles:
            vehicle.step(TICK_S)
        heard, self._beacons = self._beacons, []
        loss = self.beacon_loss
        for index, machine in self.machines.items():
            if index in self.unheard:
                machine.tick()
                continue
            for beacon in heard:
                if not loss or self._random.random() >= loss:
                    machine.hear(beacon)
            self._beacons.append(machine.tick())

    def run(self, seconds: float, until: Callable[[], object] = bool) -> bool:
        """Tick for that long, or until the condition holds. Says whether it did."""
        end_s = self.now_s + seconds
        while self.now_s < end_s:
            self.tick()
            if until():
                return True
        return False

    def _log(self, index: int, decision: Decision) -> None:
        self.decisions.append((index, decision))
