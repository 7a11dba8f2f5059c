"""Seeded missions with hostile policies and random faults, judged from the vehicles' true state."""

import heapq
import math
import random
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from hexpatrol.errors import UserError
from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.alarms.dispatcher import Dispatcher
from hexpatrol.flight.alarms.messages import Summons
from hexpatrol.flight.alarms.targets import find_target
from hexpatrol.flight.beacon import Order, State
from hexpatrol.flight.fleet import Fleet, Limits
from hexpatrol.flight.link import STILL, Mode
from hexpatrol.flight.motion import Point
from hexpatrol.flight.reasons import Event
from hexpatrol.flight.terrain import overflying, suits_a_pad, top_layer_m
from hexpatrol.simulation.point_mass_fleet import TICK_S, PointMassFleet
from hexpatrol.simulation.referee import Violation
from hexpatrol.sites.site import Site, Zone

ROUGH_AIR_M_S = 0.6  # gusts on top of those that a wind brings, so even a calm is not still
_LIMITS = Limits(takeoff_battery=0.2)  # so that batteries run low within a short mission
_PAD_SPACING_M = 15.0
_SPEEDS_M_S = (6.0, 6.0, 6.0, 10.0, 15.0)
_POLICY_TICKS = 5
_TIME_LIMIT_S = 1500.0  # longer than any battery lasts
_SITES = {
    "small square": (shapely.box(0, 0, 100, 100), -20.0),
    "pads inside": (shapely.box(0, 0, 140, 110), 12.0),
    "wedge": (shapely.Polygon([(0, 0), (120, 0), (190, 150), (0, 30)]), 7.0),
    "concave": (shapely.box(0, 0, 180, 160) - shapely.box(60, 50, 180, 110), -20.0),
    "zones": (
        shapely.box(0, 0, 170, 170)
        - shapely.Point(60, 60).buffer(22, quad_segs=4)
        - shapely.box(40, 115, 140, 116),
        -20.0,
    ),
}
_LOWEST_LAYERS_M = (10.0, 15.0, 15.0, 30.0)  # over terrain
_PLACINGS = 200
POLICIES = ("wander", "fence", "chase", "block pad")


@dataclass(frozen=True)
class Outcome:
    seed: int
    site: str
    faults: list[str]
    violations: Counter[Violation]
    excused: Counter[Violation]  # the same, of exempt vehicles
    exempt_vehicles: int
    takeoffs: int
    flown_s: float
    closest_m: float
    lowest_charge: float
    least_clearance_m: float
    least_headroom_m: float  # under the ceiling


@cache
def _airspace(site: str, vehicles: int) -> Airspace:
    area, pad_y = _SITES[site]
    pads = [(12.0 + _PAD_SPACING_M * k, pad_y) for k in range(vehicles)]
    return Airspace(area, shapely.Polygon(), pads, _LIMITS)


def _fleet(pads: list[Point], speed_m_s: float, draw: random.Random) -> Fleet:
    layers = draw.sample(range(len(pads)), len(pads))
    spares = draw.randint(0, 1)
    vehicles = [
        {
            "name": f"drone{k}",
            "autopilot": draw.choice(["px4", "arducopter"]),
            "altitude_m": 15 + _LIMITS.layer_spacing_m * layers[k],
            "pad": {"x": x, "y": y, "height_m": draw.uniform(-2, 2)},
            "spare": k < spares,
        }
        for k, (x, y) in enumerate(pads)
    ]
    airframes = {"quad": {"max_speed_m_s": speed_m_s, "airspeed_m_s": speed_m_s + 4}}
    return Fleet.model_validate({"limits": _LIMITS, "airframes": airframes, "vehicles": vehicles})


def _on_terrain(
    airspace: Airspace, fleet: Fleet, place: Site, draw: random.Random
) -> tuple[Airspace, Fleet]:
    """Put the airspace somewhere in the place. Half of the ceilings leave little to spare."""
    assert place.terrain
    first_m = np.subtract(place.outline.bounds[:2], airspace.region.bounds[:2])
    last_m = np.subtract(place.outline.bounds[2:], airspace.region.bounds[2:])
    lowest_m, surface = draw.choice(_LOWEST_LAYERS_M), place.terrain.surface
    barn = Zone("Barn", shapely.box(20, 60, 70, 85), height_m=draw.choice([5.0, 20.0]))
    for _ in range(_PLACINGS):
        east_m, north_m = map(draw.uniform, first_m.tolist(), last_m.tolist())
        moved = surface._replace(west_m=surface.west_m - east_m, south_m=surface.south_m - north_m)
        terrain = replace(place.terrain, surface=moved, widened=None)
        site = Site(place.name, airspace.area, no_fly=(barn,), terrain=terrain)
        if all(suits_a_pad(site, pad) for pad in airspace.pads):
            break
    else:
        raise UserError(f"{place.name}: its ground is too steep for a row of pads")
    data = fleet.model_dump(exclude_unset=True)
    for vehicle in data["vehicles"]:
        vehicle["altitude_m"] += lowest_m - fleet.lowest_layer_m
        del vehicle["pad"]["height_m"]
    top_m = max(vehicle["altitude_m"] for vehicle in data["vehicles"])
    spare_m = top_layer_m(site, airspace.region, fleet.airframes["quad"], _LIMITS) - top_m
    tightest_m = _LIMITS.ceiling_m - spare_m + draw.uniform(0.01, 5)
    data["limits"]["ceiling_m"] = max(tightest_m, draw.choice([0, _LIMITS.ceiling_m]))
    fleet = Fleet.model_validate(data)
    return airspace.over(overflying(site, lowest_m), fleet), fleet


class Mission:
    def __init__(
        self, seed: int, wind_m_s: float = 0.0, places: Sequence[Site] = (), alarms: int = 0
    ) -> None:
        """With `places`, it flies over the terrain of one of them."""
        self._draw = draw = random.Random(seed)
        site = draw.choice(sorted(_SITES))
        airspace = _airspace(site, draw.randint(3, 6))
        speed_m_s = _SPEEDS_M_S[seed % len(_SPEEDS_M_S)]
        wind = wind_m_s * math.cos(seed), wind_m_s * math.sin(seed)
        fleet = _fleet(airspace.pads, speed_m_s, draw)
        if places:  # by draws of its own, so that the faults are those of the same seed on the flat
            placing = random.Random(f"terrain {seed}")
            airspace, fleet = _on_terrain(airspace, fleet, placing.choice(places), placing)
        self.flight = PointMassFleet(fleet, airspace, seed, wind, ROUGH_AIR_M_S)
        self.flight.referee.is_exempt = self._is_exempt
        self._seed, self._site, self._vehicles = seed, site, self.flight.vehicles
        self._faults: list[str] = []
        self._exempt_vehicles = 0
        self._policies = {index: draw.choice(POLICIES) for index in range(len(self._vehicles))}
        self._headings = [draw.uniform(0, math.tau) for _ in self._vehicles]
        self._ruined: set[int] = set()
        self._events: list[tuple[float, int, Callable[[], object]]] = []
        self._tie_breaks = count()

        recalled = draw.random() < 0.7  # or else only their batteries bring them home
        for vehicle in self._vehicles:
            vehicle.charge = 1.0 if recalled and draw.random() < 0.5 else draw.uniform(0.24, 0.34)
        self._end_s = draw.uniform(90, 150)
        self._after(2.0, lambda: self.flight.order_all(Order.START))
        self._after(3.0, lambda: self.flight.order_all(Order.RELEASE))
        if recalled:
            for time_s in (self._end_s, self._end_s + 90):  # a fault may order a late hold
                self._after(time_s, lambda: self.flight.order_all(Order.RETURN))
        for _ in range(draw.randint(1, 3)):
            self._after(draw.uniform(5, self._end_s + 30), self._inject)
        if alarms:
            self._plan_alarms(alarms, random.Random(f"alarms {seed}"))

    def _plan_alarms(self, alarms: int, draw: random.Random) -> None:
        """Anywhere in or near the airspace, over the pads too, and some at once."""
        flight, airspace = self.flight, self.flight.airspace
        locate = partial(find_target, Site(self._site, airspace.area), airspace, None)
        flight.dispatcher = Dispatcher(flight.fleet, locate)
        west, south, east, north = airspace.region.buffer(10).bounds
        at_s = draw.uniform(5, self._end_s)
        for _ in range(alarms):
            place = draw.uniform(west, east), draw.uniform(south, north)
            watch_s, stay = draw.choice([5, 20, 60, None]), draw.choice([0, None])
            summons = Summons(place=place, watch_s=watch_s, stay=stay)
            at_s = draw.choice([at_s, draw.uniform(5, self._end_s)])
            self._after(at_s, partial(flight.request, summons))

    def fly(self) -> Outcome:
        for tick in range(round(_TIME_LIMIT_S / TICK_S)):
            while self._events and self._events[0][0] <= self.flight.now_s:
                heapq.heappop(self._events)[2]()
            if tick % _POLICY_TICKS == 0:
                self._propose()
            self.flight.tick()
            if self.flight.now_s > self._end_s and not any(v.armed for v in self._vehicles):
                break
        takeoffs = sum(
            decision.event is Event.STATE and decision.state is State.TAKEOFF
            for _, decision in self.flight.decisions
        )
        referee = self.flight.referee
        return Outcome(
            self._seed,
            self._site,
            self._faults,
            referee.violations,
            referee.excused,
            self._exempt_vehicles,
            takeoffs,
            referee.flown_s,
            referee.closest_m,
            referee.lowest_charge,
            referee.least_clearance_m,
            self.flight.fleet.limits.ceiling_m - referee.greatest_height_m,
        )

    def _after(self, delay_s: float, action: Callable[[], object]) -> None:
        heapq.heappush(self._events, (self.flight.now_s + delay_s, next(self._tie_breaks), action))

    def _propose(self) -> None:
        for index, policy in self._policies.items():
            if index not in self.flight.machines:
                continue
            x, y, _ = self._vehicles[index].position
            if policy in ("chase", "block pad"):
                prey = index - 1 if index else 1
                aim = self._vehicles[prey].position if policy == "chase" else None
                aim_x, aim_y = (aim or self.flight.airspace.pads[prey])[:2]
                self._headings[index] = math.atan2(aim_y - y, aim_x - x)
            elif self._draw.random() < (0.3 if policy == "wander" else 0.03):
                self._headings[index] = self._draw.uniform(0, math.tau)
            speed, heading = 5.0 if policy == "wander" else 50.0, self._headings[index]
            self.flight.machines[index].propose(
                speed * math.cos(heading), speed * math.sin(heading)
            )

    def _is_exempt(self, index: int) -> bool:
        return index in self._ruined or self._vehicles[index].mode is Mode.MANUAL

    # Faults. Each takes the vehicle that it strikes.

    def _inject(self) -> None:
        name = self._draw.choice(sorted(FAULTS))
        index = self._draw.randrange(len(self._vehicles))
        self._faults.append(f"{self.flight.now_s:.0f} s: {name}: drone{index}")
        FAULTS[name](self, index)

    def _for_a_while(self, undo: Callable[[], object]) -> None:
        if self._draw.random() < 0.5:
            self._after(self._draw.uniform(0.5, 25), undo)

    def _order(self, index: int, order: Order) -> None:
        if index in self.flight.machines:
            self.flight.machines[index].order(order)

    def _ruin(self, index: int) -> None:
        self._exempt_vehicles += index not in self._ruined
        self._ruined.add(index)

    def _kill_policy(self, index: int) -> None:
        self._policies.pop(index, None)
        self._for_a_while(lambda: self._policies.update({index: "wander"}))

    def _kill_world(self, index: int) -> None:
        self._policies.clear()
        self.flight.dispatcher = None

    def _kill_node(self, index: int) -> None:
        self.flight.kill_node(index)
        self._for_a_while(lambda: self.flight.start_node(index))

    def _cut_link(self, index: int) -> None:
        vehicle = self._vehicles[index]
        ways = self._draw.choice([(True, True), (True, True), (True, False), (False, True)])
        vehicle.uplink_cut, vehicle.downlink_cut = ways
        self._for_a_while(lambda: vars(vehicle).update(uplink_cut=False, downlink_cut=False))

    def _lose_messages(self, index: int) -> None:
        self.flight.beacon_loss = 0.3
        for vehicle in self._vehicles:
            vehicle.loss = 0.3

    def _cut_off_from_team(self, index: int) -> None:
        self.flight.unheard.add(index)
        self._policies.pop(index, None)  # the world's observations travel the same way
        self._for_a_while(lambda: self.flight.unheard.discard(index))

    def _sag_battery(self, index: int) -> None:
        vehicle = self._vehicles[index]
        if self._draw.random() < 0.5:
            vehicle.charge = min(vehicle.charge, self._draw.uniform(0.1, 0.25))
        else:
            vehicle.drain = self._draw.uniform(1.5, 3) / 1200

    def _lose_gps(self, index: int) -> None:
        self._vehicles[index].gps_lost = True
        self._ruin(index)

    def _jump_gps(self, index: int) -> None:
        self._vehicles[index].gps_offset = self._draw.uniform(-40, 40), self._draw.uniform(-40, 40)
        self._ruin(index)

    def _reboot(self, index: int) -> None:
        if self._vehicles[index].airborne:
            self._ruin(index)
        self._vehicles[index].reboot()

    def _hand_to_pilot(self, index: int) -> None:
        vehicle, draw = self._vehicles[index], self._draw
        self._exempt_vehicles += vehicle.airborne and index not in self._ruined
        vehicle.pilot_takes_over((draw.uniform(-3, 3), draw.uniform(-3, 3), draw.uniform(-1, 1)))
        flying_s = draw.uniform(2, 15)
        self._after(flying_s, lambda: setattr(vehicle, "stick", STILL))
        if draw.random() < 0.6:
            self._after(flying_s + 3, lambda: self._order(index, Order.RESUME))
        self._after(flying_s + 6, lambda: setattr(vehicle, "stick", (0.0, 0.0, -1.5)))

    def _order_hold(self, index: int) -> None:
        self._order(index, Order.HOLD)
        self._for_a_while(lambda: self._order(index, Order.RESUME))

    def _order_land(self, index: int) -> None:
        for each in self._draw.choice([[index], range(len(self._vehicles))]):
            self._order(each, Order.LAND)


FAULTS: dict[str, Callable[[Mission, int], None]] = {
    "policy dead": Mission._kill_policy,
    "world dead": Mission._kill_world,
    "node killed": Mission._kill_node,
    "link cut": Mission._cut_link,
    "30% loss": Mission._lose_messages,
    "cut off from the team": Mission._cut_off_from_team,
    "battery sag": Mission._sag_battery,
    "GPS lost": Mission._lose_gps,
    "GPS jump": Mission._jump_gps,
    "reboot": Mission._reboot,
    "pilot": Mission._hand_to_pilot,
    "hold": Mission._order_hold,
    "land": Mission._order_land,
}


class Batch(NamedTuple):
    seeds: range
    wind_m_s: float = 0.0
    places: tuple[Site, ...] = ()
    alarms: int = 0  # in each mission


def fly_batch(batch: Batch, files: Sequence[bytes] = ()) -> dict[str, NDArray[Any]]:
    """A job for a pool of workers. Arrays have a row for each mission. It needs no `files`."""
    rows = []
    for seed in batch.seeds:
        start_s = time.process_time()
        outcome = Mission(seed, batch.wind_m_s, batch.places, batch.alarms).fly()
        rows.append(
            {
                "cpu_s": time.process_time() - start_s,
                "faults": len(outcome.faults),
                "violations": [outcome.violations[kind] for kind in Violation],
                "excused": [outcome.excused[kind] for kind in Violation],
                "exempt_vehicles": outcome.exempt_vehicles,
                "takeoffs": outcome.takeoffs,
                "flown_s": outcome.flown_s,
                "closest_m": outcome.closest_m,
                "lowest_charge": outcome.lowest_charge,
                "least_clearance_m": outcome.least_clearance_m,
                "least_headroom_m": outcome.least_headroom_m,
            }
        )
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}
