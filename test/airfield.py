"""Small fleets of point masses behind the real safety code."""

import math

import numpy as np
import shapely

from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.beacon import Order, State
from hexpatrol.flight.fleet import Fleet
from hexpatrol.simulation.missions import ROUGH_AIR_M_S
from hexpatrol.simulation.point_mass_fleet import PointMassFleet
from hexpatrol.sites.site import Site
from hexpatrol.sites.terrain.heights import HeightMap, Terrain

SQUARE = shapely.box(0, 0, 200, 200)


def hilly(height_m, area=SQUARE, error_m=1.0, coarseness_m=2.0, **site):
    """A site whose ground is `height_m(east, north)`, up to 100 m around its area."""
    west, south, east, north = area.buffer(100).bounds
    x, y = np.meshgrid(np.arange(west, east, 2.0), np.arange(south, north, 2.0))
    heights_m = height_m(x, y) + 0 * x
    surface = HeightMap(west, south, 2.0, heights_m)
    terrain = Terrain(surface, heights_m, heights_m, coarseness_m, error_m)
    return Site("hills", area, terrain=terrain, **site)


def fleet_data(count=2, spares=0, autopilot="arducopter", pad_y=15.0, **limits):
    vehicles = [
        {
            "name": f"drone{k}",
            "autopilot": autopilot,
            "altitude_m": 15 + 8 * k,
            "pad": {"x": 20 + 15 * k, "y": pad_y},
            "spare": k >= count - spares,
        }
        for k in range(count)
    ]
    return {"vehicles": vehicles, "limits": limits}


class Airfield(PointMassFleet):
    """`policies` maps a vehicle to a velocity, or to a point or a vehicle that it flies at."""

    def __init__(self, count=2, area=SQUARE, data=None, site=None, **options):
        fleet = Fleet.model_validate(data or fleet_data(count, **options))
        pads = [(vehicle.pad.x, vehicle.pad.y) for vehicle in fleet.vehicles]
        airspace = Airspace(area, shapely.Polygon(), pads, fleet.limits)
        airspace = Airspace.of(site, fleet) if site else airspace
        super().__init__(fleet, airspace, gust_m_s=ROUGH_AIR_M_S)
        self.policies = dict.fromkeys(self.machines, (0.0, 0.0))
        self.clearance_m = math.inf
        self._edge = self.airspace.region.boundary
        self.run(1)

    def tick(self):
        for index, policy in self.policies.items():
            if index in self.machines:
                self.machines[index].propose(*(policy() if callable(policy) else policy))
        super().tick()
        for x, y, _ in (vehicle.position for vehicle in self.vehicles if vehicle.airborne):
            side = 1 if self.airspace.region_boundary.holds(x, y) else -1
            distance_m = self._edge.distance(shapely.Point(x, y))
            self.clearance_m = min(self.clearance_m, side * distance_m)

    def aim(self, index, target):
        def policy():
            x, y = target if isinstance(target, tuple) else target.position[:2]
            return x - self.vehicles[index].position[0], y - self.vehicles[index].position[1]

        self.policies[index] = policy

    def state(self, index=0):
        return self.machines[index].state

    def reach(self, state, index=0, within_s=200):
        arrived = self.state(index) is state or self.run(
            within_s, lambda: self.state(index) is state
        )
        assert arrived, (self.state(index), self.machines[index].reason)

    def launch(self):
        assert all(answer.accepted for answer in self.order_all(Order.START))
        for index, vehicle in enumerate(self.fleet.vehicles):
            if not vehicle.spare:
                self.reach(State.PATROL, index)
        return self

    def fly_to(self, index, point):
        self.aim(index, point)
        assert self.run(200, lambda: math.dist(self.vehicles[index].position[:2], point) < 2)
        self.run(3)

    def entered(self, state):
        """When each vehicle entered a state: (vehicle, decision), in order."""
        return [(i, d) for i, d in self.decisions if d.event == "state" and d.state is state]

    def on_pad(self, index=0):
        return self.referee.from_pad_m(index) < 4 and not self.vehicles[index].armed
