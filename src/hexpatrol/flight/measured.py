"""The patrol world, with its agents put where the vehicles say they are."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hexpatrol.arrays import Bools, Floats
from hexpatrol.flight.beacon import SILENCE_S, Beacon, State
from hexpatrol.policies.intents import Intents
from hexpatrol.world import kernels
from hexpatrol.world.arena import Arena
from hexpatrol.world.ground.watch import Watch
from hexpatrol.world.scenario import Scenario
from hexpatrol.world.world import World

Heard = Sequence[tuple[Beacon, float]]
_BEACON_S = 0.2  # looking more often would show nothing new


class Looks(NamedTuple):
    """Where the vehicles were at even intervals through a tick, the last at its end."""

    positions_m: Floats  # shaped (looks, agents, 3); NaN for a stale pose
    watching: Bools  # on station or at an alarm, with a camera that looks down

    @classmethod
    def of(cls, agents: int, heard: Sequence[Heard]) -> "Looks":
        positions_m = np.full((len(heard), agents, 3), np.nan)
        watching = np.zeros((len(heard), agents), bool)
        for look, beacons in enumerate(heard):
            for beacon in _fresh(beacons):
                positions_m[look, beacon.agent] = beacon.position
                watching[look, beacon.agent] = beacon.films and not beacon.looks_away
        return cls(positions_m.round(2), watching)  # as a journal keeps them

    @property
    def eyes_m(self) -> Floats:
        return np.where(self.watching[..., None], self.positions_m, np.nan)


def _fresh(heard: Heard) -> list[Beacon]:
    return [beacon for beacon, age_s in heard if beacon.pose_age_s + age_s <= SILENCE_S]


def scoring_positions_m(agents: int, heard: Heard) -> Floats:
    """From beacons and their ages. NaN for a stale pose, and for a drone not on station."""
    positions_m = np.full((agents, 2), np.nan)
    watching = [beacon for beacon in _fresh(heard) if beacon.on_station]
    # In the moment of a handover only the relief counts, so the team keeps its size.
    relieved = {beacon.relieves for beacon in watching}
    for beacon in watching:
        if beacon.agent not in relieved:
            positions_m[beacon.agent] = beacon.position[:2]
    return positions_m


class PatrolEnd:
    """Tells from the beacons whether an operator has ended the patrol.

    That is so once an order has stood a vehicle down, and none that is heard and ours to command
    is still started. A node that dies or restarts ends nothing.
    """

    def __init__(self) -> None:
        self.ended = False
        self._started_s: dict[int, float] = {}  # by node: when it last said that it was started
        self._commanded: set[int] = set()

    def hear(self, node_id: int, beacon: Beacon, now_s: float) -> None:
        if beacon.started:
            self._started_s[node_id] = now_s
            if beacon.state is State.OVERRIDDEN:
                self._commanded.discard(node_id)
            else:
                self._commanded.add(node_id)
                self.ended = False
        elif self._started_s.pop(node_id, None) is not None:
            self._commanded.discard(node_id)
            self.ended = all(now_s - self._started_s[n] > SILENCE_S for n in self._commanded)


class MeasuredWorld(World):
    """Call `measure` once a tick in place of `advance`, and note commands in `velocities_m_s`."""

    def __init__(self, arena: Arena, scenario: Scenario) -> None:
        super().__init__(arena, scenario, details=True)
        self.settled_tick = 0  # all of a flight counts
        self.place(np.full((scenario.agents, 2), np.nan))
        self._step_start_m = self.positions_m[0]
        self._recent_hexes: deque[Floats] = deque(maxlen=kernels.STUCK_STEPS)

    @property
    def watch(self) -> Watch | None:
        """None for ground robots, and for a record that holds no heights."""
        return self.watches[0] if self.watches else None

    def measure(self, positions_m: Floats, looks: Looks | None = None) -> bool:
        """Score one tick. Without `looks`, no ground is seen. Says whether it ended a step."""
        self.place(positions_m)
        self.hold_tick()
        if self.watch:
            eyes_m = (looks or Looks.of(self.scenario.agents, [[]])).eyes_m
            before = np.arange(len(eyes_m))[::-1] / len(eyes_m)
            self.watch.follow(eyes_m, self.time_s - before * self.arena.rules.tick_s)
        if self.tick % self.arena.rules.ticks_per_step:
            return False
        self.step += 1

        moved_m = np.hypot(*(positions_m - self._step_start_m).T)
        pushing = self.velocities_m_s[0].any(axis=1)
        stalled = pushing & (moved_m < kernels.STALLED_SHARE * self.arena.rules.step_m)
        self._state.stalled_steps[0] = (self._state.stalled_steps[0] + 1) * stalled
        self._step_start_m = positions_m

        self._recent_hexes.append(np.where(self.present, self.hexes[0], np.nan))
        hexes = np.array(self._recent_hexes)
        together = (hexes[:, :, None] == hexes[:, None, :]).all(axis=0)
        self.stuck[0] = (together.sum(axis=1) > 1) & (len(hexes) == kernels.STUCK_STEPS)
        return True


class Scorer:
    """Keeps a world's ticks in time with a flight, from the first drone on station."""

    def __init__(self, world: MeasuredWorld, hear: Callable[[float], Heard]) -> None:
        """`hear` takes the time, and gives the newest beacons with their ages."""
        self.world, self._hear = world, hear
        self._relieved: dict[int, int] = {}  # by relief, since the last step
        self.started_s = math.nan
        lookout, rules = world.arena.lookout, world.arena.rules
        looks = lookout.looks_along(rules.speed_m_s * rules.tick_s) if lookout else 1
        self._looks_a_tick = min(looks, math.ceil(rules.tick_s / _BEACON_S))
        self._heard: list[Heard] = []  # at each look of this tick

    @property
    def started(self) -> bool:
        return not math.isnan(self.started_s)

    def start(self, now_s: float) -> bool:
        """Begin if a drone is on station. Says whether one is."""
        positions_m = self._locate(now_s)
        if np.isfinite(positions_m).any():
            self.started_s = now_s
            self.world.place(positions_m)
        return self.started

    def score_due_ticks(self, now_s: float) -> Iterator[tuple[Floats, Looks] | None]:
        """After each tick, yields the positions and looks that it scored, or None if too late."""
        world, agents = self.world, self.world.scenario.agents
        while (late_s := now_s - self._next_look_s()) > -1e-6:
            held_up = late_s > SILENCE_S
            self._heard.append([] if held_up else self._hear(now_s))
            if len(self._heard) < self._looks_a_tick:
                continue
            looks, self._heard = Looks.of(agents, self._heard), []
            positions_m = self._locate(now_s).round(2)  # as a journal keeps them
            if held_up:
                world.measure(np.full_like(positions_m, np.nan))
                yield None
            else:
                world.measure(positions_m, looks)
                yield positions_m, looks

    def _next_look_s(self) -> float:
        ticks = self.world.tick + (len(self._heard) + 1) / self._looks_a_tick
        return self.started_s + ticks * self.world.arena.rules.tick_s

    def hand_on(self, intents: Mapping[int, Intents]) -> dict[int, Intents]:
        """The last step's intents. A new relief has that of the drone whose work it takes over."""
        relieved, self._relieved = self._relieved, {}
        inherited = {new: intents[old] for new, old in relieved.items() if old in intents}
        return inherited | dict(intents)

    def _locate(self, now_s: float) -> Floats:
        heard = self._hear(now_s)
        for beacon, _ in heard:
            if beacon.on_station and beacon.relieves is not None:
                self._relieved[beacon.agent] = beacon.relieves
        return scoring_positions_m(self.world.scenario.agents, heard)
