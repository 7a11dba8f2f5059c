"""The people at the pads of a simulated patrol: they start it, swap batteries, and end it."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from hexpatrol.errors import UserError
from hexpatrol.flight.alarms.messages import AlarmRequest, Receipt, Source, Summons
from hexpatrol.flight.beacon import Call, Order, State
from hexpatrol.flight.measured import Scorer
from hexpatrol.flight.motion import Point
from hexpatrol.flight.operator.client import ALL, DirectTransport, FleetClient
from hexpatrol.flight.operator.status import Heard
from hexpatrol.flight.reasons import Answer
from hexpatrol.flight.safety.machine import SafetyMachine
from hexpatrol.simulation.referee import Referee

BOOT_S = 60.0  # ArduCopter takes 42 s to find its position
READY_LIMIT_S = 2 * BOOT_S
ON_PAD_M = 3.0
_SETTLE_S = 12.0  # for nodes to hear each other, and links their vehicles
_LAUNCH_LIMIT_S = 300.0
_ROUND_S = 1.0
_FULL_CHARGE = 0.99


class SimulatedPatrol(Protocol):
    """A patrol on point masses, on the emulator or on firmware."""

    now_s: float
    referee: Referee
    scorer: Scorer

    @property
    def machines(self) -> Mapping[int, SafetyMachine]: ...

    @property
    def interrupted(self) -> bool:
        """The patrol is to end early."""

    def order(self, index: int, call: Call) -> Answer: ...

    def request(self, request: AlarmRequest) -> Receipt | None: ...

    def clock(self) -> float: ...

    def tick(self) -> None: ...

    def run(self, seconds: float, until: Callable[[], object] = ...) -> bool: ...


class GroundCrew:
    def __init__(self, patrol: SimulatedPatrol) -> None:
        self._patrol, self._fleet = patrol, patrol.referee.fleet
        names = [vehicle.name for vehicle in self._fleet.vehicles]
        self.transport = DirectTransport(names, patrol.order, self._heard, patrol.request)
        self.client = FleetClient(self.transport, patrol.clock, patrol.tick)
        self.swaps = 0
        self._drills: list[tuple[float, str | Point]] = []
        self._settled_s = patrol.now_s + _SETTLE_S
        self._landed_s: dict[int, float] = {}

    def start(self) -> None:
        """Start and release the whole fleet, and return once a drone is on station."""
        patrol, machines, names = self._patrol, self._patrol.machines, self.client.names

        def ready() -> bool:
            objections = (machine.own_objections() for machine in machines.values())
            return patrol.now_s >= self._settled_s and not any(objections)

        def on_station() -> bool:
            states = [machine.state for machine in machines.values()]
            return patrol.scorer.started and State.PATROL in states

        patrol.run(READY_LIMIT_S, lambda: ready() or patrol.interrupted)
        if patrol.interrupted:
            return
        orders = self.client.submit(Order.START), self.client.submit(Order.RELEASE, ALL)
        patrol.run(math.inf, lambda: all(each.poll() for each in orders) or patrol.interrupted)
        for dispatch in orders:
            for name, answer in dispatch.answers.items():
                if not answer.accepted:
                    raise UserError(f"{name}: {answer.reason}")
        patrol.run(_LAUNCH_LIMIT_S, lambda: on_station() or self._all_down() or patrol.interrupted)
        if not (on_station() or patrol.interrupted):
            reasons = [f"{names[index]}: {machine.reason}" for index, machine in machines.items()]
            raise UserError(f"no drone reached its station. {'. '.join(reasons)}")

    def plan_drill(self, at_s: float, place: str | Point) -> None:
        """Raise an alarm at that time of the patrol, while standing by."""
        self._drills.append((at_s, place))
        self._drills.sort(key=lambda drill: drill[0])

    def stand_by(
        self, until_s: float, progress: Callable[[float], object], *, swapping: bool = True
    ) -> None:
        """Stay until the patrol's own time is `until_s`. `progress` gets each stretch of it."""
        patrol, world = self._patrol, self._patrol.scorer.world
        while (before_s := world.time_s) < until_s and not patrol.interrupted:
            while self._drills and self._drills[0][0] <= patrol.now_s - patrol.scorer.started_s:
                self.client.submit_alarm(Summons(place=self._drills.pop(0)[1], source=Source.DRILL))
            patrol.run(_ROUND_S)
            if swapping:
                self.swap_batteries()
            progress(min(world.time_s, until_s) - before_s)

    def swap_batteries(self) -> None:
        """Release each drone `swap_s` after it has landed on its pad, on a full battery."""
        patrol, swap_s = self._patrol, self._fleet.limits.swap_s
        for index, machine in patrol.machines.items():
            if machine.state is not State.GROUNDED or patrol.referee.from_pad_m(index) >= ON_PAD_M:
                self._landed_s.pop(index, None)
                continue
            vehicle = patrol.referee.vehicles[index]
            waited_s = patrol.now_s - self._landed_s.setdefault(index, patrol.now_s)
            if vehicle.charge < _FULL_CHARGE:
                if waited_s >= swap_s - BOOT_S:
                    vehicle.swap_battery()
                    self.swaps += 1
            elif waited_s >= swap_s and not machine.own_objections():
                self.client.submit(Order.RELEASE, self.client.names[index])
                del self._landed_s[index]

    def recall(self) -> None:
        """Order the return, and wait until all are down or no battery could have lasted."""
        self.client.return_home()
        airframes = map(self._fleet.airframe_of, self._fleet.vehicles)
        self._patrol.run(max(airframe.endurance_s for airframe in airframes), self._all_down)

    def debrief(self) -> dict[str, Any]:
        """The referee's verdict, with the swaps and each vehicle's last decision."""
        patrol = self._patrol
        verdict = patrol.referee.verdict(patrolled=patrol.scorer.world.step > 0)
        for index, machine in patrol.machines.items():
            verdict["vehicles"][index]["last_decision"] = machine.reason
        return verdict | {"battery_swaps": self.swaps}

    def _heard(self, index: int) -> Heard:
        machine = self._patrol.machines[index]
        return Heard(machine.beacon, machine.telemetry.mode_name, self._patrol.now_s)

    def _all_down(self) -> bool:
        return all(machine.state is State.GROUNDED for machine in self._patrol.machines.values())
