"""The drones that a sizing may draw on, and what their batteries allow on paper."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hexpatrol.errors import UserError
from hexpatrol.experiments.sizing.settings import MAX_ENDURANCE_S, SizingSettings
from hexpatrol.flight.deployment import Deployment, check_speed, deploy, made_up_arena
from hexpatrol.flight.fleet import Airframe, Fleet, Limits, load_fleet
from hexpatrol.flight.layout import filled_up, first_of, fullest_fleet
from hexpatrol.settings import validate
from hexpatrol.world.ground.lookout import lowest_layer_m
from hexpatrol.world.scenario import Scenario, with_settings


@dataclass(frozen=True)
class Hangar:
    """Each fleet that is tried is the first so many vehicles of `fleet`."""

    scenario: Scenario
    fleet: Fleet
    alone: Deployment  # of the first vehicle
    endurance_s: float  # the longest of any airframe
    transit_s: float  # about, between a pad and a station

    def deployed(self, stations: int, spares: int) -> Deployment:
        """As a rehearsal of that fleet would have it."""
        return _deployed(self.scenario, first_of(self.fleet, stations, spares))

    @property
    def flight_s(self) -> float:
        return self.endurance_s * (1 - self.fleet.limits.landing_battery)

    @property
    def drones_per_station(self) -> float:
        """Only a first guess: flights decide."""
        return (self.flight_s + self.fleet.limits.swap_s) / (self.flight_s - 2 * self.transit_s)


def _deployed(scenario: Scenario, fleet: Fleet) -> Deployment:
    team = {"agents": len(fleet.vehicles), "policy": scenario.policy[: len(fleet.vehicles)]}
    return deploy(with_settings(scenario, **team), fleet)


def _given(settings: SizingSettings, **keys: str) -> dict[str, Any]:
    """The settings that the user gave, under their keys in a fleet file."""
    given = settings.model_dump(exclude_unset=True)
    return {key: given[name] for name, key in keys.items() if name in given}


def _made_up(scenario: Scenario, settings: SizingSettings) -> Fleet:
    arena, usual = made_up_arena(scenario), Airframe()
    faster_m_s = max(0.0, scenario.speed_m_s - usual.max_speed_m_s)
    airframe = {
        "endurance_s": settings.endurance,
        "max_speed_m_s": usual.max_speed_m_s + faster_m_s,
        "airspeed_m_s": usual.airspeed_m_s + faster_m_s,
    } | ({"camera": {"fov_deg": scenario.fov_deg}} if scenario.fov_deg else {})
    limits = {
        "ceiling_m": scenario.ceiling_m or Limits().ceiling_m,
        "landing_battery": settings.reserve,
        "swap_s": settings.swap,
    }
    return fullest_fleet(
        arena.ground,
        arena.area,
        validate(Airframe, airframe, "speed"),
        validate(Limits, limits),
        lowest_layer_m(scenario),
    )


def _from_template(scenario: Scenario, settings: SizingSettings, template: Fleet) -> Fleet:
    for vehicle in template.vehicles:
        if not vehicle.flies:
            raise UserError(f"fleet: {vehicle.name} is a ground robot, and only drones are sized")
    check_speed(scenario, template)
    deployed = _deployed(scenario, template)
    data = deployed.fleet.model_dump(exclude_unset=True)
    data["limits"] = data.get("limits", {}) | _given(
        settings, reserve="landing_battery", swap="swap_s"
    )
    data["airframes"] = {
        name: airframe | _given(settings, endurance="endurance_s")
        for name, airframe in (data.get("airframes") or {"quad": {}}).items()
    }
    return filled_up(validate(Fleet, data, "fleet"), deployed.site, scenario.ceiling_m)


def stock_hangar(scenario: Scenario, settings: SizingSettings) -> Hangar:
    if settings.fleet:
        fleet = _from_template(scenario, settings, load_fleet(settings.fleet))
    else:
        fleet = _made_up(scenario, settings)
    alone = _deployed(scenario, first_of(fleet, 1, 0))
    airframe, middle = fleet.airframe_of(fleet.vehicles[0]), len(fleet.vehicles) // 3
    vertical_s_m = (1 / airframe.climb_m_s + 1 / airframe.descent_m_s) / 2
    ways_m = alone.arena.grid.centres_m - alone.airspace.pads[0]
    way_m = float(np.linalg.norm(ways_m, axis=1).mean())
    hangar = Hangar(
        scenario,
        fleet,
        alone,
        endurance_s=max(fleet.airframe_of(vehicle).endurance_s for vehicle in fleet.vehicles),
        transit_s=fleet.vehicles[middle].altitude_m * vertical_s_m + way_m / airframe.max_speed_m_s,
    )
    if hangar.endurance_s > MAX_ENDURANCE_S:
        raise UserError(f"fleet: endurance_s is past the limit of {MAX_ENDURANCE_S:,} s")
    if hangar.flight_s <= 2 * hangar.transit_s:
        raise UserError(
            f"endurance: {hangar.flight_s:,.0f} s of flight before the reserve leave no time on "
            f"station after about {hangar.transit_s:,.0f} s each way. It is given in seconds."
        )
    return hangar
