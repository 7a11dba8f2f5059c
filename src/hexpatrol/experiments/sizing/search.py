"""Simulates teams of several sizes, and adds the drones that are away for a battery."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from hexpatrol.errors import UserError
from hexpatrol.experiments.run import Run, prepare
from hexpatrol.experiments.sizing.settings import SizingSettings
from hexpatrol.team.team import Team
from hexpatrol.world.arena import Arena
from hexpatrol.world.scenario import MAX_AGENTS, with_settings
from hexpatrol.world.world import World

SIZING_VERSION = 1
_VERTICAL_S = 30.0  # the mean of climbing to a layer at 45 m, and of landing from it
LAPS = 4  # in each phase of a trial
MIN_PHASE_STEPS = 100
_FARTHEST_CANDIDATES = 64
# The peak after a loss is too noisy to be worth pinning to one drone in a large team.
_PEAK_SLACK = 0.05
# A policy that needs this many times the ideal team is not going to get there.
_MAX_WASTE = 8


@dataclass(frozen=True)
class Duty:
    """One battery's round. A relief arrives on station as the drone that it relieves leaves."""

    flight_s: float
    transit_s: float
    swap_s: float

    @property
    def on_station_s(self) -> float:
        return self.flight_s - 2 * self.transit_s

    def fleet(self, on_station: int) -> int:
        return math.ceil(on_station * (self.flight_s + self.swap_s) / self.on_station_s - 1e-9)


@dataclass(frozen=True)
class Trial:
    on_station: int
    worst_idleness_s: float
    worst_recovered_s: float  # once a lost drone is replaced and the team has settled again
    worst_during_loss_s: float  # at any time, that of the loss included


@dataclass(frozen=True)
class Sizing:
    run: Run
    settings: SizingSettings
    duty: Duty
    trials: list[Trial]
    normal: Trial
    one_lost: Trial | None  # these two are None if no team that was tried is enough
    through_loss: Trial | None

    def answer(self, trial: Trial, spares: int) -> dict[str, Any]:
        return {"fleet": self.duty.fleet(trial.on_station) + spares, **asdict(trial)}

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "version": SIZING_VERSION,
            "policy": self.run.policy_label,
            "cells": len(self.run.arena.grid),
            **self.run.arena.omissions(),
            "revisit_s": self.settings.revisit,
            **self.answer(self.normal, spares=0),
            "one_lost": self.one_lost and self.answer(self.one_lost, spares=1),
            "through_loss": self.through_loss and self.answer(self.through_loss, spares=1),
            "endurance_s": self.settings.endurance,
            "reserve": self.settings.reserve,
            "swap_s": self.duty.swap_s,
            "transit_s": self.duty.transit_s,
            "on_station_s": self.duty.on_station_s,
            "laps": LAPS,
            "episodes": self.settings.episodes,
            "seed": self.run.scenario.seed,
            "trials": [asdict(trial) for trial in self.trials],
        }


def _farthest_m(arena: Arena) -> float:
    """By the shortest way, from the most central cell."""
    points_m = arena.router.inside(arena.grid.centres_m)
    middle_m = points_m[np.linalg.norm(points_m - points_m.mean(axis=0), axis=1).argmin()]
    straight_m = np.linalg.norm(points_m - middle_m, axis=1)
    hidden_m = points_m[~arena.router.clear(middle_m, points_m)]
    sample_m = hidden_m[:: len(hidden_m) // _FARTHEST_CANDIDATES + 1]
    return float(max([straight_m.max(), *(arena.router.distance_m(p, middle_m) for p in sample_m)]))


def plan_duty(arena: Arena, settings: SizingSettings) -> Duty:
    transit_s = settings.transit
    if transit_s is None:
        transit_s = _VERTICAL_S + _farthest_m(arena) / arena.rules.speed_m_s
    duty = Duty(settings.endurance * (1 - settings.reserve), transit_s, settings.swap)
    if duty.on_station_s <= 0:
        raise UserError(
            f"endurance: {duty.flight_s:,.0f} s of flight before the reserve leave no time on "
            f"station after {transit_s:,.0f} s each way. --endurance and --transit are in seconds."
        )
    return duty


def simulate(run: Run, agents: int, settings: SizingSettings, transit_s: float) -> Trial:
    """Let the team settle and measure it. Lose a drone until its relief arrives, and repeat."""
    arena = run.arena
    # Idleness cannot exceed a run's length, so a short run would pass any team.
    limit_steps = settings.revisit / arena.rules.step_s
    phase = math.ceil(max(LAPS * len(arena.grid) / agents, limit_steps, MIN_PHASE_STEPS))
    loss_step = 2 * phase
    relief_step = loss_step + max(math.ceil(transit_s / arena.rules.step_s), 1)
    scenario = with_settings(
        run.scenario,
        agents=agents,
        policy=run.scenario.policy[:agents],
        steps=relief_step + 2 * phase,
        fail=f"0@{loss_step}",
        join=f"0@{relief_step}",
    )
    world = World(arena, scenario, range(settings.episodes))
    team = Team(world, prepare(scenario, arena).policies)

    def worst_until(step: int) -> float:
        world.restart_idleness()
        while world.step < step:
            world.advance(team.decide())
        return float(world.worst_idleness_s().max())

    worst_until(phase)
    normal_s = worst_until(loss_step)
    during_s = worst_until(relief_step + phase)
    recovered_s = max(normal_s, worst_until(world.steps))
    return Trial(agents, normal_s, recovered_s, max(during_s, recovered_s))


def smallest_team(
    worst_s: Callable[[int], float], limit_s: float, guess: int, most: int, slack: float = 0
) -> int | None:
    """A team that keeps under the limit where one drone fewer does not, or None up to `most`.

    With `slack`, the team that does not may be smaller by that share.
    """
    too_few, enough, agents = 0, most + 1, min(guess, most)
    while enough - too_few > max(1, slack * too_few):
        ratio = worst_s(agents) / limit_s
        too_few, enough = (too_few, agents) if ratio < 1 else (agents, enough)
        # Idleness falls about as 1 / agents. Keeping off the ends makes sure of progress.
        margin = max((enough - too_few) // 4, 1) if too_few and enough <= most else 1
        aim = math.ceil(agents * min(ratio, 2))
        agents = min(max(aim, too_few + margin), enough - margin)
    return enough if enough <= most else None


def size_fleet(
    run: Run, settings: SizingSettings, progress: Callable[[Trial], None] = lambda trial: None
) -> Sizing:
    arena, limit_s = run.arena, settings.revisit
    duty = plan_duty(arena, settings)
    lap_s = len(arena.grid) * arena.rules.hex_size_m / arena.rules.speed_m_s
    guess = math.ceil(lap_s / limit_s)
    if guess > MAX_AGENTS or limit_s <= arena.rules.step_s:
        raise UserError(
            f"revisit: {limit_s:g} s would take a drone for every cell, or more than the limit of "
            f"{MAX_AGENTS:,}. Allow longer, or use larger hexes or faster drones."
        )
    most = min(_MAX_WASTE * (guess + 1), MAX_AGENTS)
    trials: dict[int, Trial] = {}

    def trial(agents: int) -> Trial:
        if agents not in trials:
            trials[agents] = simulate(run, agents, settings, duty.transit_s)
            progress(trials[agents])
        return trials[agents]

    normal = smallest_team(lambda n: trial(n).worst_idleness_s, limit_s, guess, most)
    if normal is None:
        raise UserError(
            f"under {run.policy_label}, even {most} drones leave a cell for "
            f"{trials[most].worst_idleness_s:,.0f} s. Try another --policy, or a longer --revisit."
        )
    smallest_team(lambda n: trial(n).worst_recovered_s, limit_s, normal, most)
    smallest_team(lambda n: trial(n).worst_during_loss_s, limit_s, normal, most, _PEAK_SLACK)
    tried = [trials[agents] for agents in sorted(trials)]
    return Sizing(
        run,
        settings,
        duty,
        tried,
        normal=next(one for one in tried if one.worst_idleness_s < limit_s),
        one_lost=next((one for one in tried if one.worst_recovered_s < limit_s), None),
        through_loss=next((one for one in tried if one.worst_during_loss_s < limit_s), None),
    )
