"""What an episode is judged by."""

import math

import numpy as np

from hexpatrol.arrays import Floats
from hexpatrol.world.arena import Arena
from hexpatrol.world.base import BaseWorld
from hexpatrol.world.scenario import Scenario

MAX_CURVE_POINTS = 1_000
METRICS = {
    "steady": "Steady score, second half",
    "peak": "Peak score",
    "final": "Final score",
    "lowest": "Lowest score, second half",
    "time_to_level_s": "Time to the level (s)",
    "mean_idleness_s": "Mean idleness, second half (s)",
    "worst_idleness_s": "Worst idleness, second half (s)",
    "never_visited": "Cells never visited",
    "stuck_share": "Share of agents stuck together, second half",
    "run_worst_idleness_s": "Worst idleness, whole run (s)",
}
# Where the ground is scored. They count the whole run, and the ground that can be seen.
GROUND_METRICS = {
    "ground_wait_s": "Longest wait of the ground (s)",
    "ground_idleness_s": "Mean idleness of the ground (s)",
    "seen_share": "Share seen, of the ground that can be",
}
# As patrolling_sim and M2Bench have them, and the traffic. A flight has none of these.
FIELD_METRICS = {
    "weighted_worst_idleness_s": "Worst idleness times priority, second half (s)",
    "mean_interval_s": "Mean interval between visits, whole run (s)",
    "interval_sd_s": "Standard deviation of those intervals (s)",
    "bytes_sent": "Bytes sent by the team",
    "message_bytes": "Of those, in the policy's own messages",
}
ALL_METRICS = METRICS | GROUND_METRICS | FIELD_METRICS
# Nothing is left out of a flight's figures.
FLIGHT_METRICS = {
    name: label.replace(", second half", "").replace("Steady", "Mean")
    for name, label in METRICS.items()
    if name != "run_worst_idleness_s"
}


def curve_steps(steps: int) -> range:
    """The steps after which curves are sampled: evenly spaced, and ending on the last."""
    stride = math.ceil(steps / MAX_CURVE_POINTS)
    return range((steps - 1) % stride, steps, stride)


def target_level(arena: Arena, scenario: Scenario) -> float:
    return len(arena.grid) * arena.rules.max_score / 2 if scenario.level is None else scenario.level


class Tally:
    """Follows a world through its episodes. Call `add` after each step."""

    _BLOCK_STEPS = 256

    def __init__(self, world: BaseWorld) -> None:
        self._world = world
        self._settled_step = world.settled_tick // world.arena.rules.ticks_per_step
        episodes = len(world.episodes)
        self._level = target_level(world.arena, world.scenario)
        self._curve_steps = curve_steps(world.steps)
        self.total_curves = np.zeros((episodes, len(self._curve_steps)))
        self.stuck_curves = np.zeros_like(self.total_curves)
        self._steady_sum, self._stuck_sum, self._peak = np.zeros((3, episodes))
        self._lowest, self._level_step = np.full((2, episodes), np.inf)
        # Steps wait here and are folded in a block at a time, which keeps `add` cheap.
        self._totals, self._stuck = np.zeros((2, self._BLOCK_STEPS, episodes))
        self._waiting = 0
        self._acting = max(int(world.present.sum()), 1)

    def add(self) -> None:
        world = self._world
        self._totals[self._waiting] = world.totals
        self._stuck[self._waiting] = world.stuck @ np.full(len(world.present), 1 / self._acting)
        self._acting = int(np.count_nonzero(world.present)) or 1
        self._waiting += 1
        if self._waiting == self._BLOCK_STEPS or world.step == world.steps:
            self._fold()

    def _fold(self) -> None:
        steps = np.arange(self._world.step - self._waiting, self._world.step)
        totals, stuck = self._totals[: self._waiting], self._stuck[: self._waiting]
        self._waiting = 0
        late = steps >= self._settled_step
        self._steady_sum += totals[late].sum(axis=0)
        self._stuck_sum += stuck[late].sum(axis=0)
        self._lowest = np.minimum(self._lowest, totals[late].min(axis=0, initial=np.inf))
        self._peak = np.maximum(self._peak, totals.max(axis=0))
        reached = np.where(totals >= self._level, steps[:, None] + 1, np.inf)
        self._level_step = np.minimum(self._level_step, reached.min(axis=0))
        point, offset = np.divmod(steps - self._curve_steps.start, self._curve_steps.step)
        self.total_curves[:, point[offset == 0]] = totals[offset == 0].T
        self.stuck_curves[:, point[offset == 0]] = stuck[offset == 0].T

    def metrics(self) -> dict[str, Floats]:
        """Each of `METRICS` and `GROUND_METRICS` for each finished episode.

        A level never reached gives NaN.
        """
        world = self._world
        late_steps = world.steps - self._settled_step
        level_step = np.where(np.isfinite(self._level_step), self._level_step, np.nan)
        return {
            "steady": self._steady_sum / late_steps,
            "peak": self._peak,
            "final": world.totals,
            "lowest": self._lowest,
            "time_to_level_s": level_step * world.arena.rules.step_s,
            "mean_idleness_s": world.mean_idleness_s(),
            "worst_idleness_s": world.worst_idleness_s(),
            "never_visited": world.never_visited(),
            "stuck_share": self._stuck_sum / late_steps,
            "run_worst_idleness_s": world.worst_idleness_s(whole_run=True),
        } | self._ground_metrics()

    def field_metrics(self) -> dict[str, Floats]:
        world = self._world
        rows = world.weighted_worst_idleness_s(), *world.intervals_s(), *world.sent_bytes.T
        return dict(zip(FIELD_METRICS, rows, strict=True))

    def _ground_metrics(self) -> dict[str, Floats]:
        rows = [
            (watch.by_zone()[0].max(), watch.mean_idleness_s, watch.seen_share)
            for watch in self._world.watches
        ]
        return dict(zip(GROUND_METRICS, np.transpose(rows), strict=True)) if rows else {}

    def by_zone(self) -> dict[str, Floats]:
        """Longest waits and late spells, shaped (episodes, zones), where the ground is scored."""
        if not self._world.watches:
            return {}
        waits_s, times_late = np.stack([watch.by_zone() for watch in self._world.watches], axis=1)
        return {"zone_waits_s": waits_s, "zone_times_late": times_late}
