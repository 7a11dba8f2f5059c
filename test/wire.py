"""Emulated vehicles and their links on real sockets, in lock-step under one made-up clock."""

import math
from functools import partial
from types import SimpleNamespace

import shapely

from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.connect import commission, open_links
from hexpatrol.flight.emulator import EmulatedFleet
from hexpatrol.flight.fleet import Fleet
from hexpatrol.flight.link import Request
from hexpatrol.flight.preflight.preparation import complete
from hexpatrol.simulation.firmware import FirmwareFleet
from hexpatrol.simulation.loop import Simulation
from hexpatrol.sites.geo import GeoFrame

AUTOPILOTS = ("px4", "arducopter")
TICK_S = 0.1
GEOGRAPHY = GeoFrame(46.55, 7.98)
DATUM_AMSL_M = 2061.0
FIELD = shapely.box(-50, -50, 50, 50)
NO_ZONES = shapely.Polygon()


def make_fleet(*vehicles, limits=None, endurance_s=1200, battery_cells=4):
    """Each of `vehicles` is an autopilot's name, or a dict that changes a vehicle's defaults."""
    entries = [
        {
            "name": f"uav{index}",
            "altitude_m": 12 + 8 * index,
            "pad": {"x": -20 + 20 * index, "y": -35},
            "airframe": "quad",
            **({"autopilot": vehicle} if isinstance(vehicle, str) else vehicle),
        }
        for index, vehicle in enumerate(vehicles)
    ]
    airframes = {"quad": {"battery_cells": battery_cells, "endurance_s": endurance_s}}
    return Fleet.model_validate(
        {
            "datum_amsl_m": DATUM_AMSL_M,
            "airframes": airframes,
            "limits": limits or {},
            "vehicles": entries,
        }
    )


def is_located(seen):
    return seen.position_ok and not seen.gps_trouble and seen.pose_s > 0


class Wire(Simulation):
    """A context manager. The vehicles have factory settings until `commission`."""

    def __init__(
        self,
        fleet,
        area=FIELD,
        no_fly=NO_ZONES,
        geography=GEOGRAPHY,
        program=None,
        site=None,
        **simulation,
    ):
        """With `program`, that firmware flies in place of the emulator. `site` has the terrain."""
        self.now_s = 1000.0
        self.geography = geography
        pads = [(vehicle.pad.x, vehicle.pad.y) for vehicle in fleet.vehicles]
        self.airspace = Airspace(area, no_fly, pads, fleet.limits)
        if site:
            self.airspace = Airspace.of(site, fleet)
            fleet = self.airspace.settled(fleet)
            simulation |= {} if program else {"relief": self.airspace.relief}
        anchor = geography.latitude_deg, geography.longitude_deg
        kind = partial(FirmwareFleet, program) if program else EmulatedFleet
        self.emulator = kind(fleet, pads, anchor, self.clock, **simulation)
        self.fleet, self.vehicles = self.emulator.fleet, self.emulator.vehicles
        self.links, self.inspectors, self.seen = [], [], []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.disconnect()
        self.emulator.close()

    def wait(self):
        self.now_s += TICK_S
        self.emulator.step()

    def drive_command(self, name, monkeypatch):
        """Make a command of the command line run on our clock."""
        time = SimpleNamespace(monotonic=self.clock, sleep=lambda _: self.wait())
        monkeypatch.setattr(f"hexpatrol.cli.commands.{name}.time", time)

    def commission(self):
        commission(self.fleet, self.airspace, self.geography, self.clock, self.wait)
        return self

    def connect(self, indices=None, tlog_dir=None, **changes):
        """`changes` make the fleet file disagree with the vehicles."""
        vehicles = tuple(vehicle.model_copy(update=changes) for vehicle in self.fleet.vehicles)
        fleet = self.fleet.model_copy(update={"vehicles": vehicles})
        indices = range(len(vehicles)) if indices is None else indices
        opened = open_links(fleet, indices, self.airspace, self.geography, self.clock, tlog_dir)
        self.links, self.inspectors = map(list, zip(*opened, strict=True))
        return self

    def disconnect(self):
        while self.links:
            self.links.pop().close()

    def tick(self):
        self.wait()
        self.seen = [link.poll() for link in self.links]

    def run(self, seconds, each=lambda: None, until=bool):
        return super().run(seconds, lambda: (each(), until())[1])

    def until(self, reached, limit_s=60, each=lambda: None):
        """Returns how long it took."""
        began_s = self.now_s
        assert self.run(limit_s, each, reached), f"not within {limit_s} s: {self.describe()}"
        return self.now_s - began_s

    def describe(self):
        return [(v.mode_name, v.armed, [round(x, 1) for x in v.position]) for v in self.vehicles]

    def complete(self, task, index=0):
        return complete([(self.links[index], task)], self.wait)[0]

    def hover(self):
        for link in self.links:
            link.send_velocity((0, 0, 0), 0)

    def fly(self, velocity, seconds):
        yaw = math.atan2(velocity[1], velocity[0])
        self.run(seconds, lambda: [link.send_velocity(velocity, yaw) for link in self.links])

    def take_off(self):
        self.until(lambda: all(map(is_located, self.seen)))
        for link in self.links:
            link.vouch(True)
            link.request(Request.TAKE_OFF)
        self.until(lambda: not any(seen.pending for seen in self.seen), each=self.hover)
        assert [seen.failure for seen in self.seen] == [""] * len(self.links)
        return self

    def await_positions(self):
        """ArduCopter takes most of a minute from boot."""
        links = self.connect().links
        self.until(lambda: sum(is_located(link.poll()) for link in links) == len(links), 120)
        self.disconnect()
