"""Flies fleets of several sizes, until one keeps the limit and one drone fewer does not."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hexpatrol.errors import UserError
from hexpatrol.experiments.parallel.pool import Arrays, Finished, processes, run_jobs, usable_cores
from hexpatrol.experiments.run import Run
from hexpatrol.experiments.sizing.hangar import Hangar
from hexpatrol.experiments.sizing.settings import SizingSettings
from hexpatrol.experiments.sizing.trial import CAUSES, Loss, Mission, Outcome, fly_mission
from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.fleet import MAX_VEHICLES, Fleet
from hexpatrol.flight.layout import first_of
from hexpatrol.world.scenario import with_settings

SIZING_VERSION = 2
MARGIN = 0.05  # of the limit, kept in hand because no two flights are alike
BATTERY_LIVES = 2
_USUAL_TRIALS = 5  # in a search, for the progress bar
_SEEDS = 2**63


@dataclass(frozen=True)
class Trial:
    """The flights of one fleet. One that fails is stopped, so its waits would have grown."""

    fleet: int
    on_station: int
    outcome: Outcome
    flown_s: float  # by the first to stop
    stalest_cell: int  # of that flight
    mean_idleness_s: float | None  # of whole flights without a loss
    worst_idleness_s: float
    worst_recovered_s: float | None  # these two are None if no loss was planned
    worst_during_loss_s: float | None

    @classmethod
    def of(cls, fleet: Fleet, flights: Sequence[Arrays], with_loss: bool) -> "Trial":
        failed = [flight for flight in flights if Outcome(flight["outcome"].item()) != Outcome.KEPT]
        first = min(failed or flights, key=lambda flight: float(flight["flown_s"]))
        normal_s, during_s, after_s = np.max([f["worst_s"] for f in flights], axis=0).tolist()
        mean_s = float(np.mean([flight["mean_idleness_s"] for flight in flights]))
        return cls(
            fleet=len(fleet.vehicles),
            on_station=fleet.on_station,
            outcome=Outcome(first["outcome"].item()),
            flown_s=float(first["flown_s"]),
            stalest_cell=int(first["stalest_cell"]),
            mean_idleness_s=None if failed or with_loss else mean_s,
            worst_idleness_s=normal_s,
            worst_recovered_s=max(normal_s, after_s) if with_loss else None,
            worst_during_loss_s=max(normal_s, during_s, after_s) if with_loss else None,
        )

    def summary(self) -> dict[str, Any]:
        return asdict(self) | {"outcome": self.outcome.value}


@dataclass(frozen=True)
class Sizing:
    run: Run
    settings: SizingSettings
    hangar: Hangar
    trials: list[Trial]  # in the order flown
    normal: Trial
    one_lost: Trial | None  # these two are None unless a fleet was tried that is enough
    through_loss: Trial | None

    @property
    def sturdiest(self) -> Trial:
        return self.through_loss or self.one_lost or self.normal

    def fleet_of(self, trial: Trial) -> Fleet:
        return first_of(self.hangar.fleet, trial.on_station, trial.fleet - trial.on_station)

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        arena, limits = self.run.arena, self.hangar.fleet.limits
        return {
            "version": SIZING_VERSION,
            "policy": self.run.policy_label,
            "cells": len(arena.grid),
            **arena.omissions(),
            "out_of_reach": self.hangar.airspace.out_of_reach(arena).tolist(),
            "revisit_s": self.settings.revisit,
            "speed_m_s": self.run.scenario.speed_m_s,
            "wind_m_s": self.run.scenario.wind_m_s,
            "margin": MARGIN,
            **self.normal.summary(),
            "one_lost": self.one_lost and self.one_lost.summary(),
            "through_loss": self.through_loss and self.through_loss.summary(),
            "endurance_s": self.hangar.endurance_s,
            "reserve": limits.landing_battery,
            "swap_s": limits.swap_s,
            "episodes": self.settings.episodes,
            "seed": self.run.scenario.seed,
            "trials": [trial.summary() for trial in self.trials],
        }


class Search:
    """Walks over fleets, as the cause of each failure points. `fly` takes stations and spares."""

    def __init__(
        self, fly: Callable[[int, int], Trial], drones_per_station: float, too_few: int = 0
    ) -> None:
        self._fly, self._drones_per_station = fly, drones_per_station
        self.too_few = too_few  # on station, whatever the spares
        self._spares_wanted = 0

    def smallest(self, guess: int, least: int, most: int) -> Trial | None:
        """A fleet that keeps the limit where one drone fewer does not, or None up to `most`."""
        if least > most:
            return None
        size = min(max(guess, least), most)
        while (found := self._split(size)) is None:
            if size == most:
                return None
            least = size + 1
            size = min(max(least, round((self.too_few + 1) * self._drones_per_station)), most)
        while found.fleet > least and (smaller := self._split(found.fleet - 1)):
            found = smaller
        return found

    def _split(self, size: int) -> Trial | None:
        """A way to share this many drones between stations and spares that keeps the limit."""
        fewest, most = self.too_few + 1, size
        likeliest = min(round(size / self._drones_per_station), size - self._spares_wanted)
        stations = max(likeliest, fewest)
        while fewest <= stations <= most:
            trial = self._fly(stations, size - stations)
            if trial.outcome is Outcome.KEPT:
                return trial
            if trial.outcome is Outcome.SLOW_FIRST_LAP:
                self.too_few = stations
            if trial.outcome in (Outcome.SLOW_FIRST_LAP, Outcome.SLOW_LAP):
                stations = fewest = stations + 1
            else:
                self._spares_wanted = size - stations + 1
                stations = most = stations - 1
        return None


class _Trials:
    """Flies each fleet's episodes side by side, and keeps the trials."""

    def __init__(
        self,
        run: Run,
        settings: SizingSettings,
        hangar: Hangar,
        workers: Callable[[Mapping[str, Mission]], Finished],
        progress: Callable[[float], None],
    ) -> None:
        self._run, self._settings, self._hangar = run, settings, hangar
        self._workers, self._progress = workers, progress
        self.done: list[Trial] = []
        self.expected = _USUAL_TRIALS
        self._share_left = 1.0

    def fly(self, stations: int, spares: int, loss: Loss | None = None) -> Trial:
        scenario, settings = self._run.scenario, self._settings
        fleet, size = first_of(self._hangar.fleet, stations, spares), stations + spares
        site = self._run.arena.ground
        site.check_clear(Airspace.of(site, fleet).region)
        # No cell can wait longer than a flight lasts, so a short one would pass any fleet.
        # Nor may it end before a battery that was swapped has had to fly.
        cycle_s = self._hangar.flight_s + fleet.limits.swap_s
        duration_s = BATTERY_LIVES * max(self._hangar.endurance_s, cycle_s, settings.revisit)
        if loss:
            duration_s += loss.recovered_s - loss.at_s
        team = {"agents": size, "policy": scenario.policy[:size]}
        missions = {
            str(seed): Mission(
                with_settings(scenario, **team, seed=seed % _SEEDS),
                fleet,
                duration_s,
                (1 - MARGIN) * settings.revisit,
                loss,
            )
            for seed in range(scenario.seed, scenario.seed + settings.episodes)
        }
        share = self._share_left / max(self.expected - len(self.done), 2)
        self._share_left -= share
        flights = run_jobs(
            fly_mission,
            missions,
            elsewhere=self._workers,
            progress=lambda *_: self._progress(share / len(missions)),
        )
        self.done.append(Trial.of(fleet, list(flights.values()), with_loss=loss is not None))
        return self.done[-1]


def _no_room(hangar: Hangar) -> str:
    fleet, most = hangar.fleet, len(hangar.fleet.vehicles)
    if most == MAX_VEHICLES:
        return f"a fleet has at most {most} drones"
    top_m = max(vehicle.altitude_m for vehicle in fleet.vehicles)
    return f"there are pads and layers for only {most} drones, the highest at {top_m:g} m"


def _refusal(hangar: Hangar, cause: str) -> UserError:
    return UserError(
        f"revisit: {_no_room(hangar)}, and {cause}. Allow longer, divide the site, raise the "
        "ceiling, or use larger hexes, faster drones, longer batteries or another --policy."
    )


def _none_enough(run: Run, hangar: Hangar, trials: Sequence[Trial]) -> UserError:
    best = max(trials, key=lambda trial: (trial.fleet, trial.flown_s))
    team = f"with {best.on_station} of {best.fleet} on station under {run.policy_label}"
    if best.outcome is Outcome.UNSAFE:
        return UserError(
            f"no fleet passed: {team}, {CAUSES[best.outcome]}. Check the wind against the "
            "airframe's airspeed_m_s, and its endurance against the way to the pads."
        )
    waited = f"cell {best.stalest_cell} waited longest"
    return _refusal(hangar, f"{team}, {CAUSES[best.outcome]} ({waited})")


def _with_loss(
    trials: _Trials, hangar: Hangar, revisit_s: float, normal: Trial, too_few: int
) -> tuple[Trial | None, Trial | None]:
    """The fleets that keep the limit again after a loss, and throughout one."""
    at_s = max(hangar.endurance_s, revisit_s)  # by then, reliefs are under way
    replaced_s = at_s + 2 * hangar.transit_s
    loss = Loss(at_s, replaced_s, replaced_s + 2 * revisit_s, may_lapse=True)

    def smallest(loss: Loss, least: int) -> Trial | None:
        drones_per_station = least / normal.on_station
        search = Search(partial(trials.fly, loss=loss), drones_per_station, too_few)
        return search.smallest(least, least, len(hangar.fleet.vehicles))

    one_lost = smallest(loss, normal.fleet + 1)
    if one_lost is None or (one_lost.worst_during_loss_s or 0) < (1 - MARGIN) * revisit_s:
        return one_lost, one_lost
    return one_lost, smallest(replace(loss, may_lapse=False), one_lost.fleet)


def size_fleet(
    run: Run,
    settings: SizingSettings,
    hangar: Hangar,
    *,
    loss: bool = False,
    workers: int | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> Sizing:
    """`progress` gets shares of the whole search, which add up to less than 1."""
    grid, rules, most = run.arena.grid, run.arena.rules, len(hangar.fleet.vehicles)
    cells = len(grid) - len(hangar.airspace.out_of_reach(run.arena))
    if not cells:
        raise UserError("every cell lies in the fence margin, where no drone goes")
    ideal_stations = cells * rules.hex_size_m / rules.speed_m_s / settings.revisit
    # Rather too few than too many, since a flight that fails is soon over.
    guess = round(math.ceil(ideal_stations) * hangar.drones_per_station)
    if ideal_stations > most:
        raise _refusal(hangar, f"it would take {guess:,} or more")

    with processes(fly_mission, min(workers or usable_cores(), settings.episodes)) as pool:
        trials = _Trials(run, settings, hangar, pool, progress)
        trials.expected *= 3 if loss else 1
        search = Search(trials.fly, hangar.drones_per_station)
        if (normal := search.smallest(guess, 1, most)) is None:
            raise _none_enough(run, hangar, trials.done)
        lost: tuple[Trial | None, Trial | None] = None, None
        if loss:
            lost = _with_loss(trials, hangar, settings.revisit, normal, search.too_few)
    return Sizing(run, settings, hangar, trials.done, normal, *lost)
