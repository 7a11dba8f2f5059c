"""A patrol on the flown rung: point masses behind the safety code, under real policies."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.alarms.dispatcher import Dispatcher
from hexpatrol.flight.alarms.targets import find_target
from hexpatrol.flight.deployment import deploy
from hexpatrol.flight.fleet import Fleet
from hexpatrol.flight.measured import Heard, MeasuredWorld, Scorer
from hexpatrol.flight.motion import Point
from hexpatrol.flight.multicopter import CALM
from hexpatrol.policies.base import Snapshots
from hexpatrol.policies.catalogue import PolicySpec
from hexpatrol.simulation.ground_crew import GroundCrew
from hexpatrol.simulation.point_mass_fleet import PointMassFleet
from hexpatrol.team.channel import gather_intents
from hexpatrol.team.runner import PolicyRunner
from hexpatrol.world.arena import Arena
from hexpatrol.world.ground.watch import Watch
from hexpatrol.world.metrics import Tally
from hexpatrol.world.scenario import Scenario, with_settings


class PatrolResult(NamedTuple):
    world: MeasuredWorld  # as it was when the return was ordered
    tally: Tally  # `metrics()` gives the figures of a flight's report
    verdict: dict[str, Any]  # as a rehearsal's


def fly_patrol(
    arena: Arena,
    scenario: Scenario,
    policies: Sequence[PolicySpec],
    fleet: Fleet,
    duration_s: float,
    *,
    seed: int = 0,
    wind_m_s: Point = CALM,
    progress: Callable[[float], object] = lambda seconds: None,
) -> PatrolResult:
    """Take off, patrol through battery swaps, and land, as a rehearsal does.

    `policies` has one for each vehicle, spares included. The patrol is scored for the whole steps
    in `duration_s`, from the first drone on station. The wind blows towards east and north, and
    `progress` gets the seconds patrolled since its last call. If no drone gets on station, this
    raises a `UserError`. The `arena` gives the site and the hex size, and the fleet the cameras.
    """
    patrol = FlownPatrol.of(arena, scenario, policies, fleet, duration_s, seed, wind_m_s)
    patrol.fly(progress)
    patrol.crew.recall()
    return PatrolResult(patrol.world, patrol.tally, patrol.crew.debrief())


class FlownPatrol(PointMassFleet):
    """Scores the world, and asks the policies, until the world has had its steps."""

    def __init__(
        self,
        world: MeasuredWorld,
        policies: Sequence[PolicySpec],
        fleet: Fleet,
        airspace: Airspace,
        wind_m_s: Point = CALM,
    ) -> None:
        super().__init__(fleet, airspace, world.scenario.seed, wind_m_s)
        self.world, self._policies = world, policies
        self.scorer, self.tally = Scorer(world, self._heard), Tally(world)
        locate = partial(find_target, world.arena.ground, airspace, world.arena.spots)
        self.dispatcher: Dispatcher = Dispatcher(self.fleet, locate)
        self.interrupted = False  # set it to make the crew stop waiting
        self.crew = GroundCrew(self)
        self._runners: dict[int, PolicyRunner] = {}
        for machine in self.machines.values():
            machine.step_s = world.arena.rules.step_s

    @classmethod
    def of(
        cls,
        arena: Arena,
        scenario: Scenario,
        policies: Sequence[PolicySpec],
        fleet: Fleet,
        duration_s: float,
        seed: int,
        wind_m_s: Point,
    ) -> "FlownPatrol":
        steps = max(1, math.floor(duration_s / arena.rules.step_s + 1e-6))
        # The wind blows on the vehicles, not on the world.
        flown = deploy(with_settings(scenario, steps=steps, seed=seed, wind_m_s=0), fleet, arena)
        world = MeasuredWorld(flown.arena, flown.scenario)
        return cls(world, policies, flown.fleet, flown.airspace, wind_m_s)

    @property
    def watch(self) -> Watch:
        """What the cameras have seen of the ground."""
        return self.world.watches[0]

    def fly(self, progress: Callable[[float], object]) -> None:
        """Take off, and patrol until the world has had its steps. The drones stay up."""
        rules = self.world.arena.rules
        self.crew.start()
        self.crew.stand_by(self.world.steps * rules.ticks_per_step * rules.tick_s, progress)

    def tick(self) -> None:
        super().tick()
        world, step = self.world, self.world.step
        if not self.scorer.started:
            if self.scorer.start(self.now_s):
                self._decide()
        elif step < world.steps:
            for _ in self.scorer.score_due_ticks(self.now_s):
                if world.step != step:
                    self.tally.add()
                    self._decide()
                    break

    def _heard(self, now_s: float) -> Heard:
        return [(machine.beacon, 0.0) for machine in self.machines.values()]

    def _decide(self) -> None:
        world, arena = self.world, self.world.arena
        sent = {a: runner.intents for a, runner in self._runners.items() if runner.intents}
        intents = gather_intents(self.scorer.hand_on(sent).items(), world.present)
        agents, stations = range(world.scenario.agents), self.fleet.on_station
        for agent in agents:
            if not world.present[agent]:
                self._runners.pop(agent, None)  # as in simulation, it comes back as if restarted
            elif agent not in self._runners:
                spec, scenario = self._policies[agent], world.scenario
                self._runners[agent] = PolicyRunner(
                    spec, scenario, arena.rules, arena, 0, agent, stations
                )
        values, positions_m, pinned = world.observe(), world.positions_m, world.pinned
        shared = Snapshots(positions_m, intents, world.scores, world.idleness_s)
        for agent, runner in self._runners.items():
            velocity = runner.decide(
                world.step, values[:, agent], pinned[:, agent], positions_m[:, agent], shared
            )
            world.velocities_m_s[:, agent] = velocity
            east_m_s, north_m_s = velocity[0].tolist()
            self.machines[agent].propose(east_m_s, north_m_s, runner.routes_m[0].tolist())
