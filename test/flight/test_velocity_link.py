import math
import random

import pytest
import shapely

from airfield import SQUARE, fleet_data
from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.beacon import Order, State
from hexpatrol.flight.differential import drive
from hexpatrol.flight.fleet import Fleet
from hexpatrol.flight.safety.machine import SafetyMachine
from hexpatrol.flight.velocity_link import VelocityLink


class Robots:
    """Each moves exactly as it was last told, and cannot go below the ground."""

    def __init__(self, altitudes_m, start_height_m=0.0, turn_rad_s=None):
        self.turn_rad_s, self.yaws, self.edge_m = turn_rad_s, [0.0] * len(altitudes_m), math.inf
        data = fleet_data(len(altitudes_m))
        for vehicle, altitude_m in zip(data["vehicles"], altitudes_m, strict=True):
            vehicle["altitude_m"] = altitude_m
        fleet = Fleet.model_validate(data)
        pads = [(vehicle.pad.x, vehicle.pad.y) for vehicle in fleet.vehicles]
        airspace = Airspace(SQUARE, shapely.Polygon(), pads, fleet.limits)
        self.now_s, self.closest_m = 0.0, math.inf
        self.positions = [(*pad, start_height_m) for pad in pads]
        self.sent = [[] for _ in pads]
        self.links = [
            VelocityLink(vehicle, pad, lambda: self.now_s, sent.append)
            for vehicle, pad, sent in zip(fleet.vehicles, pads, self.sent, strict=True)
        ]
        self.machines = [
            SafetyMachine(index, fleet, airspace, link, link, lambda: self.now_s)
            for index, link in enumerate(self.links)
        ]
        self.run(1)

    def run(self, seconds, commands=()):
        for _ in range(round(seconds * 10)):
            self.now_s += 0.1
            for machine, command in zip(self.machines, commands, strict=False):
                machine.propose(*command)
            for index, machine in enumerate(self.machines):
                velocity = self.sent[index][-1] if self.sent[index] else (0, 0, 0)
                if self.turn_rad_s:
                    ahead, turn = drive(velocity[:2], yaw := self.yaws[index], self.turn_rad_s)
                    velocity = ahead * math.cos(yaw), ahead * math.sin(yaw), 0
                    self.yaws[index] += 0.1 * turn
                x, y, z = (
                    p + 0.1 * v for p, v in zip(self.positions[index], velocity, strict=True)
                )
                self.positions[index] = x, y, max(z, 0.0)
                self.edge_m = min(self.edge_m, x, y, 200 - x, 200 - y)
                self.links[index].hear_pose(self.positions[index], 0.0)
                beacon = machine.tick()
                for other in self.machines:
                    other.hear(beacon)
            if len(self.positions) == 2:
                self.closest_m = min(self.closest_m, math.dist(*self.positions))


@pytest.mark.parametrize("altitude_m", [0, 15])
def test_a_robot_patrols_inside_the_fence_and_comes_back(altitude_m):
    robots = Robots([altitude_m])
    assert robots.sent == [[]]
    robots.machines[0].order(Order.START)
    robots.run(80, [(0, 5)])
    assert robots.positions[0] == pytest.approx((20, 196, altitude_m), abs=1)
    robots.run(100)
    assert robots.machines[0].state is State.GROUNDED
    assert robots.positions[0] == pytest.approx((20, 15, 0), abs=2)
    assert robots.sent[0][-1] == (0, 0, 0)


def test_a_ground_robot_drives_round_a_parked_one():
    robots = Robots([0, 0])
    robots.machines[0].order(Order.START)
    robots.run(40, [(5, 0)])
    assert robots.positions[0][0] > 60
    assert robots.closest_m > 9


def test_a_robot_found_in_the_air_is_not_commanded():
    robots = Robots([15], start_height_m=15)
    assert not robots.machines[0].order(Order.START).accepted
    robots.run(10, [(5, 0)])
    assert robots.sent == [[]]


@pytest.mark.parametrize("first_m", [(20, 15, 10), (20, 150, -20)])
def test_a_robot_below_its_pad_is_in_the_air_until_it_is_on_the_ground(first_m):
    def ground_m(x, y):
        return 1 - 0.3 * (y - 15)  # the file is a metre off at the pad

    [vehicle] = Fleet.model_validate(fleet_data(1)).vehicles
    link = VelocityLink(vehicle, (20, 15), lambda: 0.0, print, ground_m)
    for position, airborne in ((first_m, True), ((20, 150, -20), True), ((20, 115, -30), False)):
        link.hear_pose(position, 0.0)
        assert link.poll().airborne == airborne


@pytest.mark.parametrize("seed", range(4))
def test_differential_bases_keep_the_fence_and_their_distance(seed):
    robots, draw = Robots([0, 0], turn_rad_s=[0.5, 1, 2, 4][seed]), random.Random(seed)
    for machine in robots.machines:
        machine.order(Order.START)
    for _ in range(40):
        (x, y, _), (east, north, _) = robots.positions
        heading = draw.uniform(-math.pi, 0.5)
        wander = 6 * math.cos(heading), 6 * math.sin(heading)
        robots.run(draw.uniform(1, 8), [wander, (9 * (x - east), 9 * (y - north))])
    assert robots.closest_m > 8
    assert robots.edge_m > 2
    robots.run(200)
    assert [machine.state for machine in robots.machines] == [State.GROUNDED] * 2
    assert robots.positions[1] == pytest.approx((35, 15, 0), abs=2.5)
