"""Flies fleets of several sizes, until one keeps the limits and one drone fewer does not."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hexpatrol.errors import UserError
from hexpatrol.experiments.parallel.pool import Arrays, Finished, processes, run_jobs, usable_cores
from hexpatrol.experiments.run import Run
from hexpatrol.experiments.sizing.answer import Sizing, Trial
from hexpatrol.experiments.sizing.hangar import Hangar
from hexpatrol.experiments.sizing.settings import MAX_LIMIT_S, SizingSettings
from hexpatrol.experiments.sizing.trial import CAUSES, Loss, Mission, Outcome, fly_mission
from hexpatrol.flight.fleet import MAX_VEHICLES
from hexpatrol.navigation.survey import survey_of
from hexpatrol.world.arena import Arena
from hexpatrol.world.scenario import with_settings

# No two flights are alike, so a share of each limit is kept in hand. The first is worth one drone
# more, and the second as many as it takes.
MARGIN, LEAST_MARGIN = 0.05, 0.02
BATTERY_LIVES = 2
_USUAL_TRIALS = 5  # in a search, for the progress bar
_USUAL_EXCESS = 1.15  # of a flown wait over a lap through the cells
_SEEDS = 2**63


class Search:
    """Walks over fleets, as the cause of each failure points. `fly` takes stations and spares."""

    def __init__(
        self, fly: Callable[[int, int], Trial], drones_per_station: float, too_few: int = 0
    ) -> None:
        self._fly, self._drones_per_station = fly, drones_per_station
        self.too_few = too_few  # on station, whatever the spares
        self._spares_wanted = 0

    def smallest(self, guess: int, least: int, most: int) -> Trial | None:
        """The smallest fleet that keeps the limits with a margin, or None up to `most`."""
        if (found := self._barely(guess, least, most)) is None or found.margin >= MARGIN:
            return found
        best = found
        for size in range(found.fleet + 1, most + 1):
            # One more on station shortens the laps, and one more spare the gaps between reliefs.
            for stations in (best.on_station + 1, best.on_station):
                trial = self._fly(stations, size - stations)
                if trial.outcome is Outcome.KEPT and trial.margin > best.margin:
                    best = trial
                if best.margin >= MARGIN:
                    break
            if best.margin >= LEAST_MARGIN:
                break
        return best if best.margin >= LEAST_MARGIN else None

    def _barely(self, guess: int, least: int, most: int) -> Trial | None:
        """A fleet that keeps the limits where one drone fewer does not."""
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
            if trial.outcome in (Outcome.SLOW_FIRST_LAP, Outcome.SLOW_LAP, Outcome.SLOW_RESPONSE):
                stations = fewest = stations + 1
            else:
                self._spares_wanted = size - stations + 1
                stations = most = stations - 1
        return None


class _Trials:
    """Flies each fleet's episodes side by side, and keeps the trials."""

    def __init__(
        self,
        limit_s: float,
        settings: SizingSettings,
        hangar: Hangar,
        workers: Callable[[Mapping[str, Mission]], Finished],
        progress: Callable[[float], None],
    ) -> None:
        self._limit_s, self._settings, self._hangar = limit_s, settings, hangar
        self._workers, self._progress = workers, progress
        self.done: list[Trial] = []
        self.expected = _USUAL_TRIALS
        self._share_left = 1.0

    def fly(self, stations: int, spares: int, loss: Loss | None = None) -> Trial:
        deployed, settings = self._hangar.deployed(stations, spares), self._settings
        scenario, fleet, spots = deployed.scenario, deployed.fleet, deployed.arena.spots
        assert spots is not None
        # No ground can wait longer than a flight lasts, so a short one would pass any fleet.
        # Nor may it end before a battery that was swapped has had to fly.
        cycle_s = self._hangar.flight_s + fleet.limits.swap_s
        duration_s = BATTERY_LIVES * max(self._hangar.endurance_s, cycle_s, self._limit_s)
        if loss:
            duration_s += loss.recovered_s - loss.at_s
        missions = {
            str(episode): Mission(
                with_settings(scenario, seed=(scenario.seed + episode) % _SEEDS),
                fleet,
                duration_s,
                loss and replace(loss, of_urgent=len(spots.zones) > 1 and not episode),
            )
            for episode in range(settings.episodes)
        }
        share = self._share_left / max(self.expected - len(self.done), 2)
        self._share_left -= share
        share /= bool(self._limit_s) + bool(settings.response)
        trial = None
        if self._limit_s:
            trial = Trial.of(fleet, spots, self._fly_all(missions, share), loss)
        if settings.response and (trial is None or trial.outcome is Outcome.KEPT):
            drills = {
                k: replace(m, loss=None, response_s=settings.response) for k, m in missions.items()
            }
            drilled = Trial.of(fleet, spots, flights := self._fly_all(drills, share), None)
            longest_s = max(float(flight["response_s"]) for flight in flights)
            trial = (trial or drilled).after_drills(drilled, longest_s, settings.response)
        assert trial is not None
        self.done.append(trial)
        return trial

    def _fly_all(self, missions: Mapping[str, Mission], share: float) -> list[Arrays]:
        flights = run_jobs(
            fly_mission,
            missions,
            elsewhere=self._workers,
            progress=lambda *_: self._progress(share / len(missions)),
        )
        return list(flights.values())


def _no_room(hangar: Hangar) -> str:
    fleet, most = hangar.fleet, len(hangar.fleet.vehicles)
    if most == MAX_VEHICLES:
        return f"a fleet has at most {most} drones"
    top_m = max(vehicle.altitude_m for vehicle in fleet.vehicles)
    return f"there are pads and layers for only {most} drones, the highest at {top_m:g} m"


def _refusal(hangar: Hangar, cause: str, hint: str = "", setting: str = "revisit") -> UserError:
    return UserError(
        f"{setting}: {_no_room(hangar)}, and {cause}. Allow longer, divide the site, raise the "
        "ceiling, or use a wider camera, faster drones, longer batteries or another --policy."
        + hint
    )


def _none_enough(run: Run, hangar: Hangar, trials: Sequence[Trial]) -> UserError:
    best = max(trials, key=lambda trial: (trial.fleet, trial.flown_s))
    team = f"with {best.on_station} of {best.fleet} on station under {run.policy_label}"
    if best.outcome is Outcome.UNSAFE:
        return UserError(
            f"no fleet passed: {team}, {CAUSES[best.outcome]}. Check the wind against the "
            "airframe's airspeed_m_s, and its endurance against the way to the pads."
        )
    cause = CAUSES.get(best.outcome, f"less than {LEAST_MARGIN:.0%} of a limit was left over")
    if best.worst_response_s is not None:
        return _refusal(hangar, f"{team}, {cause}", setting="response")
    name, hint = best.latest_zone.name, ""
    if best.outcome is Outcome.SLOW_FIRST_LAP and len(best.zones) > 1:
        hint = f" Waits count from the launch, so pads nearer to {name} may do: see --fleet."
    return _refusal(hangar, f"{team}, {cause} ({name} waited longest)", hint)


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
    if one_lost is None:
        return None, None
    zone = one_lost.latest_zone
    if (margin := 1 - zone.longest_wait_s / (zone.limit_s or math.inf)) >= MARGIN:
        return one_lost, replace(one_lost, margin=margin)
    return one_lost, smallest(replace(loss, may_lapse=False), one_lost.fleet)


def _longest_limit_s(arena: Arena, optional: bool) -> float:
    """Refuses limits that no flight could test. It is 0 if there is none."""
    assert arena.spots is not None
    zones = [zone for zone in arena.spots.zones if math.isfinite(zone.limit_s) and len(zone.spots)]
    if not zones and optional:
        return 0.0
    if not zones:
        raise UserError("revisit: give the longest that the ground may wait, as in --revisit 300")
    if not any(arena.spots.seeable[zone.spots].any() for zone in zones):
        raise UserError(
            f"revisit: no drone can see any of {', '.join(zone.name for zone in zones)} from a "
            "safe place. `hexpatrol site` says why."
        )
    if (limit_s := max(zone.limit_s for zone in zones)) > MAX_LIMIT_S:
        raise UserError(f"revisit: a fleet is sized for at most {MAX_LIMIT_S:,} s")
    return limit_s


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
    limit_s = _longest_limit_s(run.arena, optional=bool(settings.response) and not loss)
    rules, most = run.arena.rules, len(hangar.fleet.vehicles)
    each_cell = rules.hex_size_m / rules.speed_m_s / survey_of(run.arena).limits_s
    ideal_stations = float(np.minimum(each_cell, 1).sum())
    # Rather too few than too many, since a flight that fails is soon over.
    guess = round(math.ceil(_USUAL_EXCESS * ideal_stations) * hangar.drones_per_station)
    if ideal_stations > most:
        raise _refusal(hangar, f"it would take about {guess:,}")

    with processes(fly_mission, min(workers or usable_cores(), settings.episodes)) as pool:
        trials = _Trials(limit_s, settings, hangar, pool, progress)
        trials.expected *= 3 if loss else 1
        search = Search(trials.fly, hangar.drones_per_station)
        if (normal := search.smallest(guess, 1, most)) is None:
            raise _none_enough(run, hangar, trials.done)
        lost: tuple[Trial | None, Trial | None] = None, None
        if loss:
            lost = _with_loss(trials, hangar, limit_s, normal, search.too_few)
    arena = hangar.deployed(normal.on_station, normal.fleet - normal.on_station).arena
    return Sizing(replace(run, arena=arena), settings, hangar, trials.done, normal, *lost)
