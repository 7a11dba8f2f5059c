"""Routes, flown by point masses behind the real safety code."""

import cmath
import math
import random

import pytest
import shapely

from airfield import SQUARE, Airfield
from hexpatrol.flight.beacon import Order, State
from hexpatrol.flight.safety.follower import Follower

STEP_S, SPEED_M_S = 3.0, 5.0


class Routed(Airfield):
    """Each step, gives drone 0 the waypoints that it has not yet come within `near_m` of."""

    def __init__(self, waypoints, near_m, **options):
        self.waypoints, self.near_m, self.track, self._due_s = list(waypoints), near_m, [], math.inf
        super().__init__(**options)
        self.launch()
        self.machines[0].step_s, self._due_s = STEP_S, 0.0
        del self.policies[0]

    def tick(self):
        if self.now_s >= self._due_s:
            self._due_s = self.now_s + STEP_S - 0.01
            self.machines[0].propose(SPEED_M_S, 0.0, self.waypoints[:6])
        super().tick()
        self.track.append(here := self.vehicles[0].position[:2])
        while self.waypoints and math.dist(here, self.waypoints[0]) < self.near_m:
            del self.waypoints[0]


@pytest.mark.parametrize("seed", range(4))
def test_a_drone_enters_every_hex_of_a_winding_route_and_keeps_its_pace(seed):
    draw, places = random.Random(seed), [100 + 100j]
    while len(places) < 40:
        step = places[-1] + cmath.rect(15, draw.randrange(6) * math.pi / 3)
        if abs(step - (100 + 100j)) < 70 and all(abs(step - p) > 1 for p in places[-2:]):
            places.append(step)
    field = Routed([(place.real, place.imag) for place in places], near_m=6.5, count=1)
    assert field.run(60, lambda: len(field.waypoints) < 40)
    assert field.run(1.15 * 39 * STEP_S, lambda: not field.waypoints)


def test_a_route_through_a_zone_is_flown_round_it():
    area = SQUARE - shapely.box(60, 60, 140, 140)
    field = Routed([(40, 100), (160, 100)], near_m=3, count=1, area=area)
    assert field.run(90, lambda: not field.waypoints)
    assert field.clearance_m > 3


def test_a_mate_in_the_way_is_passed_on_another_layer_and_nothing_is_skipped():
    field = Routed([], near_m=4, count=2)
    field.fly_to(1, (100, 100))
    field.policies[1] = (0.0, 0.0)
    field.waypoints = [(100, y) for y in range(70, 145, 15)]
    assert field.run(120, lambda: not field.waypoints)
    assert field.referee.closest_m > 6


def test_a_silent_mates_pad_is_gone_round_and_a_waypoint_on_it_raises_an_alert():
    field = Routed([], near_m=0, count=2, spares=1)
    x, y = field.airspace.pads[1]
    field.waypoints = [(x - 18, y)]
    field.machines[1].order(Order.RELEASE)
    field.reach(State.STANDBY, 1)
    field.kill_node(1)
    field.run(3)
    field.waypoints, field.near_m = [(x + 60, y)], 3
    assert field.run(60, lambda: not field.waypoints)
    assert min(math.dist(place, (x, y)) for place in field.track) > 8
    assert not field.machines[0].beacon.alert
    field.waypoints = [(x, y)]
    assert field.run(180, lambda: "next waypoint" in field.machines[0].beacon.alert)


@pytest.mark.parametrize("seed", range(3))
def test_no_route_takes_a_drone_out_or_into_a_mate(seed):
    draw = random.Random(seed)
    field = Routed([], near_m=0, count=3, area=SQUARE - shapely.box(60, 60, 140, 140))
    odd = [(math.nan, 0.0), (math.inf, 1.0), (1e300, -1e300), (9e5, 0.0), (100.0, 100.0)]
    for _ in range(15):
        mates = [vehicle.position[:2] for vehicle in field.vehicles]
        anywhere = [(draw.uniform(-100, 300), draw.uniform(-100, 300)) for _ in range(5)]
        field.waypoints = draw.choices([*odd, *mates, *mates, *anywhere], k=draw.randint(1, 6))
        field.run(draw.uniform(3, 15))
    assert math.dist(field.track[0], field.track[-1]) > 1
    assert field.clearance_m > 1
    assert field.referee.closest_m > 6


@pytest.mark.parametrize("giving_way", [True, False])
def test_a_corner_that_a_mate_pushed_it_off_is_flown_though_the_policy_has_gone_on(giving_way):
    follower = Follower(lambda start, goal: [goal], 2.5, 0.8, spare_m=2.0)
    hairpin = [(30.0, 0.0), (20.0, -10.0), (20.0, -60.0)]
    follower.follow(hairpin, 20.0)
    here, velocity, track = 0j, (0.0, 0.0), []
    for tick in range(150):
        if tick == 25:
            follower.follow(hairpin[2:], 20.0)
        pushed = 15 <= tick < 25
        velocity = follower.velocity(
            (here.real, here.imag), velocity, 5, tick / 5, giving_way and pushed
        )
        here += (2 - 4j if pushed else complex(*velocity)) / 5
        track.append(here)
    assert abs(here - (20 - 60j)) < 2
    assert (min(abs(place - 30) for place in track) < 8) == giving_way
