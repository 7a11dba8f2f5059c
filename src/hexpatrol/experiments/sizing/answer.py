"""What the flights of a sizing showed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hexpatrol.experiments.parallel.pool import Arrays
from hexpatrol.experiments.run import Run
from hexpatrol.experiments.sizing.hangar import Hangar
from hexpatrol.experiments.sizing.settings import SizingSettings
from hexpatrol.experiments.sizing.trial import Loss, Outcome
from hexpatrol.flight.fleet import Fleet
from hexpatrol.flight.layout import first_of
from hexpatrol.world.ground.spots import Spots
from hexpatrol.world.ground.watch import ZoneVerdict, zone_verdicts

SIZING_VERSION = 3


@dataclass(frozen=True)
class Trial:
    """The flights of one fleet. One that fails is stopped, so its waits would have grown."""

    fleet: int
    on_station: int
    outcome: Outcome
    flown_s: float  # by the first to stop
    margin: float  # the least share of a limit that was left over, while the limits held
    zones: tuple[ZoneVerdict, ...] = ()
    mean_idleness_s: float | None = None  # of the cells, in whole flights without a loss
    ground_idleness_s: float | None = None  # likewise
    worst_idleness_s: float = 0.0  # of the ground
    worst_recovered_s: float | None = None  # these two are None if no loss was planned
    worst_during_loss_s: float | None = None
    worst_response_s: float | None = None  # None unless alarms were raised

    @classmethod
    def of(
        cls, fleet: Fleet, spots: Spots, flights: Sequence[Arrays], loss: Loss | None
    ) -> "Trial":
        failed = [flight for flight in flights if Outcome(flight["outcome"].item()) != Outcome.KEPT]
        first = min(failed or flights, key=lambda flight: float(flight["flown_s"]))
        each = {key: np.array([flight[key] for flight in flights]) for key in first}
        waits_s, flown_s = each["waits_s"], float(first["flown_s"])  # by flight, phase and zone
        normal_s, during_s, after_s = waits_s.max(axis=(0, 2)).tolist()
        binding_s = waits_s[:, ::2] if loss and loss.may_lapse else waits_s
        means_s = (float(each[key].mean()) for key in ("mean_idleness_s", "ground_idleness_s"))
        mean_s, ground_s = (None, None) if failed or loss else means_s
        return cls(
            fleet=len(fleet.vehicles),
            on_station=fleet.on_station,
            outcome=Outcome(first["outcome"].item()),
            flown_s=flown_s,
            margin=1 - float((binding_s / [zone.limit_s for zone in spots.zones]).max()),
            zones=tuple(zone_verdicts(spots, waits_s.max(axis=1), each["times_late"], flown_s)),
            mean_idleness_s=mean_s,
            ground_idleness_s=ground_s,
            worst_idleness_s=normal_s,
            worst_recovered_s=max(normal_s, after_s) if loss else None,
            worst_during_loss_s=max(normal_s, during_s, after_s) if loss else None,
        )

    def after_drills(self, drilled: "Trial", longest_s: float, limit_s: float) -> "Trial":
        """With what the same fleet showed in flights with alarms."""
        margin = min(self.margin, 1 - longest_s / limit_s)
        trial = replace(self, margin=margin, worst_response_s=longest_s)
        if drilled.outcome is Outcome.KEPT:
            return trial
        return replace(trial, outcome=drilled.outcome, flown_s=drilled.flown_s)

    @property
    def latest_zone(self) -> ZoneVerdict:
        return max(self.zones, key=lambda zone: zone.longest_wait_s / (zone.limit_s or np.inf))

    def summary(self) -> dict[str, Any]:
        zones = [zone.to_json() for zone in self.zones]
        each = [zone["outcome"] == "kept" for zone in zones if zone["limit_s"]]
        kept = all(each) if each else None
        return vars(self) | {"outcome": self.outcome.value, "zones": zones, "limits_kept": kept}


@dataclass(frozen=True)
class Sizing:
    run: Run  # of the fleet that is enough without a loss
    settings: SizingSettings
    hangar: Hangar
    trials: list[Trial]  # in the order flown
    normal: Trial
    one_lost: Trial | None  # these two are None unless a fleet was tried that is enough
    through_loss: Trial | None

    @property
    def sturdiest(self) -> Trial:
        return self.through_loss or self.one_lost or self.normal

    @property
    def limits(self) -> str:
        """In words. No fleet keeps that of a zone which cannot be seen."""
        zones = [zone for zone in self.normal.zones if zone.limit_s and zone.unseeable_share < 1]
        words = f"the limits of {len(zones)} zones" if len(zones) > 1 else "one zone's limit"
        if zones and len(self.normal.zones) == 1:
            words = f"{zones[0].limit_s:g} s"
        response = [f"a response of {self.settings.response:g} s"] if self.settings.response else []
        return ", and ".join([words] * bool(zones) + response)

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
            "revisit_s": arena.ground.revisit_s,
            "response_s": self.settings.response,
            "speed_m_s": self.run.scenario.speed_m_s,
            "wind_m_s": self.run.scenario.wind_m_s,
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
