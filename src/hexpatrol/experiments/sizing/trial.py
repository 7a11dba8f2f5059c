"""One flight of one fleet on the flown rung, ended the moment that it breaks a limit."""

from dataclasses import dataclass
from enum import Enum

import numpy as np

from hexpatrol.experiments.parallel.pool import Arrays
from hexpatrol.experiments.parallel.runs import prepare_one_of_many
from hexpatrol.experiments.sizing.drills import RECOVERY_S, Drills
from hexpatrol.flight.beacon import Order
from hexpatrol.flight.fleet import Fleet
from hexpatrol.simulation.patrol import FlownPatrol
from hexpatrol.world.failures import steady_wind_m_s
from hexpatrol.world.scenario import Scenario

_NORMAL, _DURING, _RECOVERED = range(3)
# Stations that stood empty for this share of a long wait are to blame for it.
_EMPTY_SHARE = 0.05


class Outcome(Enum):
    KEPT = "kept"
    SLOW_FIRST_LAP = "slow_first_lap"  # with every station filled, so no spare would help
    SLOW_LAP = "slow_lap"
    EMPTY_STATION = "empty_station"
    UNSAFE = "unsafe"
    SLOW_RESPONSE = "slow_response"


CAUSES = {
    Outcome.SLOW_FIRST_LAP: "the first lap took too long",
    Outcome.SLOW_LAP: "a later lap took too long",
    Outcome.EMPTY_STATION: "a station stood empty for lack of a spare",
    Outcome.UNSAFE: "the flight was not safe",
    Outcome.SLOW_RESPONSE: "an alarm was answered too late",
}


@dataclass(frozen=True)
class Loss:
    """A drone on station lands where it is, and flies no more. Times are the patrol's."""

    at_s: float
    replaced_s: float  # a spare that was ready has had time to fly out
    recovered_s: float
    may_lapse: bool  # the limit does not hold between `at_s` and `recovered_s`
    of_urgent: bool = False  # it is the drone nearest to the ground with the shortest limit


@dataclass(frozen=True)
class Mission:
    scenario: Scenario  # with this flight's seed
    fleet: Fleet
    duration_s: float
    loss: Loss | None
    response_s: float | None = None  # if given, alarms are raised, and only they are judged


class _Judge:
    """Stages the loss, notes the longest waits, and interrupts a patrol that has failed."""

    def __init__(self, patrol: FlownPatrol, mission: Mission) -> None:
        self._patrol, self._mission = patrol, mission
        spots = patrol.watch.spots
        self._limits_s = np.where(spots.seeable, spots.limits_s, np.inf)
        self.drills = Drills(patrol, mission.response_s) if mission.response_s else None
        self._phase = _NORMAL
        self._served = np.zeros(len(mission.fleet.vehicles), bool)
        self._relieved = False
        self._empty: list[tuple[float, float]] = []  # when, and for how many drone-seconds
        self._step, self._latest = 0, 0  # the spot that waited longest for its limit
        self.outcome = Outcome.KEPT
        self.waits_s = np.zeros((3, len(spots.zones)))  # before, during and after the loss

    def look(self, elapsed_s: float) -> None:
        patrol, loss = self._patrol, self._mission.loss
        self._note_stations(elapsed_s)
        if self._step == patrol.world.step:
            return
        self._step, self.waits_s[self._phase] = patrol.world.step, patrol.watch.by_zone()[0]
        shares = patrol.watch.longest_waits_s / self._limits_s
        self._latest = int(shares.argmax())
        excused = loss and loss.may_lapse and self._phase == _DURING
        if patrol.referee.violations:
            self.outcome = Outcome.UNSAFE
        elif self.drills:
            self._drill(self.drills)
        elif shares[self._latest] > 1 and not excused:
            self.outcome = self._cause()
        elif loss:
            self._stage(loss)
        patrol.interrupted = self.outcome is not Outcome.KEPT

    def _note_stations(self, elapsed_s: float) -> None:
        world, loss = self._patrol.world, self._mission.loss
        self._served |= world.present
        self._relieved |= bool((self._served & ~world.present).any())
        empty = self._mission.fleet.on_station - int(world.present.sum())
        replacing = loss and loss.at_s <= world.time_s < loss.replaced_s
        if empty > 0 and self._relieved and not replacing:
            self._empty.append((world.time_s, empty * elapsed_s))

    def _drill(self, drills: Drills) -> None:
        drills.look()
        if drills.longest_s > drills.limit_s:
            empty = self._stood_empty(drills.limit_s + RECOVERY_S)
            self.outcome = Outcome.EMPTY_STATION if empty else Outcome.SLOW_RESPONSE

    def _stood_empty(self, in_last_s: float) -> bool:
        since_s = self._patrol.world.time_s - in_last_s
        empty_s = sum(seconds for at_s, seconds in self._empty if at_s >= since_s)
        return bool(empty_s > _EMPTY_SHARE * in_last_s)

    def _cause(self) -> Outcome:
        world = self._patrol.world
        if self._stood_empty(self._limits_s[self._latest]):
            return Outcome.EMPTY_STATION
        step_s = world.arena.rules.step_s
        first_lap = self._patrol.watch.longest_waits_s[self._latest] > world.time_s - step_s
        return Outcome.SLOW_FIRST_LAP if first_lap else Outcome.SLOW_LAP

    def _stage(self, loss: Loss) -> None:
        world, client = self._patrol.world, self._patrol.crew.client
        if self._phase == _NORMAL and world.time_s >= loss.at_s and world.present.any():
            on_station = np.flatnonzero(world.present)
            lost = on_station[world.scenario.seed % len(on_station)]
            if loss.of_urgent:
                urgent_m = self._patrol.watch.spots.points_m[self._limits_s.argmin(), :2]
                lost = np.nanargmin(np.hypot(*(world.positions_m[0] - urgent_m).T))
            client.submit(Order.LAND, client.names[lost])
        elif self._phase != _DURING or world.time_s < loss.recovered_s:
            return
        self._phase += 1
        self._patrol.watch.forget_longest_waits()


def fly_mission(mission: Mission) -> Arrays:
    fleet, scenario = mission.fleet, mission.scenario
    run = prepare_one_of_many(scenario)
    conditions = mission.duration_s, scenario.seed, steady_wind_m_s(scenario)
    patrol = FlownPatrol.of(run.arena, scenario, run.policies, fleet, *conditions)
    world, judge = patrol.world, _Judge(patrol, mission)
    patrol.fly(judge.look)
    if judge.outcome is Outcome.KEPT:
        patrol.crew.recall()
        if not patrol.crew.debrief()["safe"]:
            judge.outcome = Outcome.UNSAFE
    return {
        "outcome": np.array(judge.outcome.value),
        "waits_s": judge.waits_s,
        "times_late": patrol.watch.by_zone()[1],
        "mean_idleness_s": world.mean_idleness_s()[0],
        "ground_idleness_s": np.array(patrol.watch.mean_idleness_s),
        "response_s": np.array(judge.drills.longest_s if judge.drills else 0.0),
        "flown_s": np.array(world.time_s),
    }
