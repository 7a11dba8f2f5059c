"""A fleet of point masses, each behind its own state machine, on one simulated clock."""

import random
from functools import partial

from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.alarms.dispatcher import Dispatcher
from hexpatrol.flight.alarms.messages import AlarmRequest, Receipt
from hexpatrol.flight.beacon import Beacon, Call, Order
from hexpatrol.flight.fleet import Fleet
from hexpatrol.flight.motion import Point
from hexpatrol.flight.multicopter import CALM
from hexpatrol.flight.reasons import Answer
from hexpatrol.flight.returns import plan_returns
from hexpatrol.flight.safety.drone import Decision
from hexpatrol.flight.safety.machine import SafetyMachine
from hexpatrol.simulation.loop import Simulation
from hexpatrol.simulation.point_mass import PointMass
from hexpatrol.simulation.referee import Referee

TICK_S = 0.2  # the slowest that a vehicle node may run


class PointMassFleet(Simulation):
    def __init__(
        self,
        fleet: Fleet,
        airspace: Airspace,
        seed: int = 0,
        wind_m_s: Point = CALM,
        gust_m_s: float = 0.0,
    ) -> None:
        """The wind blows towards east and north. `gust_m_s` adds to the gusts that it brings."""
        fleet = airspace.settled(fleet)
        self.fleet, self.airspace = fleet, airspace
        self.decisions: list[tuple[int, Decision]] = []
        self.unheard: set[int] = set()  # these neither hear the others nor are heard
        self.beacon_loss = 0.0
        self.dispatcher: Dispatcher | None = None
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
                gust_m_s=gust_m_s,
                relief=airspace.relief,
            )
            for index, pad in enumerate(airspace.pads)
        ]
        self.referee = Referee(fleet, airspace, self.vehicles)
        self.machines: dict[int, SafetyMachine] = {}
        for index in range(len(self.vehicles)):
            self.start_node(index)

    def start_node(self, index: int) -> None:
        vehicle, log = self.vehicles[index], partial(self._log, index)
        self.machines[index] = SafetyMachine(
            index, self.fleet, self.airspace, vehicle, vehicle, self.clock, log
        )

    def kill_node(self, index: int) -> None:
        self.machines.pop(index, None)
        self.vehicles[index].close()

    def order(self, index: int, call: Call) -> Answer:
        return self.machines[index].serve(call)

    def request(self, request: AlarmRequest) -> Receipt | None:
        return self.dispatcher.serve(request, self.now_s) if self.dispatcher else None

    def order_all(self, order: Order) -> list[Answer]:
        return [machine.order(order) for machine in self.machines.values()]

    def tick(self) -> None:
        self.now_s += TICK_S
        for vehicle in self.vehicles:
            vehicle.step(TICK_S)
        heard, self._beacons = self._beacons, []
        loss = self.beacon_loss
        if self.dispatcher:
            self._dispatch(self.dispatcher, heard)
        for index, machine in self.machines.items():
            if index in self.unheard:
                machine.tick()
                continue
            machine.hear(*([b for b in heard if self._random.random() >= loss] if loss else heard))
            self._beacons.append(machine.tick())
        self.referee.watch(TICK_S)

    def _dispatch(self, dispatcher: Dispatcher, beacons: list[Beacon]) -> None:
        dispatcher.tick([(beacon, 0.0) for beacon in beacons], self.now_s)
        callouts, loss = dispatcher.callouts, self.beacon_loss
        for index, machine in self.machines.items():
            if index not in self.unheard and not (loss and self._random.random() < loss):
                machine.hear_alarms(callouts)

    def _log(self, index: int, decision: Decision) -> None:
        self.decisions.append((index, decision))
