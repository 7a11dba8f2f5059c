"""The patrol world, with its agents put where the vehicles say they are."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from hexpatrol.arrays import Floats
from hexpatrol.flight.beacon import SILENCE_S, Beacon, State
from hexpatrol.policies.intents import Intents
from hexpatrol.world import kernels
from hexpatrol.world.arena import Arena
from hexpatrol.world.scenario import Scenario
from hexpatrol.world.world import World

Heard = Sequence[tuple[Beacon, float]]


def scoring_positions_m(agents: int, heard: Heard) -> Floats:
    """From beacons and their ages. NaN for a stale pose, and for a drone not on station."""
    positions_m = np.full((agents, 2), np.nan)
    watching = [b for b, age_s in heard if b.on_station and b.pose_age_s + age_s <= SILENCE_S]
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

    def measure(self, positions_m: Floats) -> bool:
        """Score one tick. Says whether it ended a step."""
        self.place(positions_m)
        self.hold_tick()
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

    def score_due_ticks(self, now_s: float) -> Iterator[Floats | None]:
        """After each tick, yields the positions that it scored, or None if nobody saw them."""
        world, tick_s = self.world, self.world.arena.rules.tick_s
        while (late_s := now_s - self.started_s - (world.tick + 1) * tick_s) > -1e-6:
            positions_m = self._locate(now_s).round(2)  # as a journal keeps them
            held_up = late_s > SILENCE_S
            if held_up:
                positions_m[:] = np.nan
            world.measure(positions_m)
            yield None if held_up else positions_m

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
