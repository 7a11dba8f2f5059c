"""A small site, and emulated vehicles that fly in real time for nodes in other processes."""

import gc
import json
import math
import threading
import time

import yaml

from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.connect import commission
from hexpatrol.flight.emulator import EmulatedFleet
from hexpatrol.flight.fleet import Fleet
from hexpatrol.sites.assembly import load_site
from hexpatrol.sites.geo import GeoFrame
from hexpatrol.world.scenario import load_scenario
from hexpatrol.world.site_options import site_options


def write_site(folder, half_m=50):
    """A square, so that the autopilots' failsafes may return."""
    corners = [(-half_m, -half_m), (half_m, -half_m), (half_m, half_m), (-half_m, half_m)]
    ring = GeoFrame(46.55, 7.98).to_degrees([*corners, corners[0]])[:, ::-1].tolist()
    path = folder / "field.geojson"
    path.write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    return path


def small_fleet(*autopilots):
    """Low layers and short waits, on a high site."""
    vehicles = [
        {
            "name": f"uav{index}",
            "autopilot": autopilot,
            "airframe": "quad",
            "altitude_m": 10 + 7 * index,
            "pad": {"x": -30 + 20 * index, "y": -30},
        }
        for index, autopilot in enumerate(autopilots)
    ]
    limits = {"layer_spacing_m": 7, "takeoff_interval_s": 1, "hold_timeout_s": 10}
    data = {"datum_amsl_m": 2061, "airframes": {"quad": {"battery_cells": 4}}, "limits": limits}
    return Fleet.model_validate(data | {"vehicles": vehicles})


def write_fleet(folder, fleet):
    path = folder / "fleet.yaml"
    path.write_text(yaml.safe_dump(fleet.model_dump(mode="json", exclude_none=True)))
    return path


class LiveVehicles:
    """A context manager. `options` are the parameters of any of the flight's nodes."""

    def __init__(self, folder, site_file, fleet):
        site = load_site(site_options(load_scenario(site=site_file)))
        self.airspace = Airspace.of(site, fleet)
        self._now_s = 0.0
        anchor = site.frame.latitude_deg, site.frame.longitude_deg
        self._emulator = EmulatedFleet(fleet, self.airspace.pads, anchor, self._clock)
        commission(self._emulator.fleet, self.airspace, site.frame, self._clock, self._hurry)
        self.vehicles = self._emulator.vehicles
        fleet_file = write_fleet(folder, self._emulator.fleet)
        self.options = {"site": site_file, "fleet": fleet_file, "out": folder / "records"}
        self.options["terrain"] = "flat"
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._fly)

    def _clock(self):
        return self._now_s

    def _hurry(self):
        self._now_s += 0.1
        self._emulator.step()

    def _fly(self):
        offset_s = self._now_s - time.monotonic()
        while not self._stop.wait(0.01):
            self._now_s = time.monotonic() + offset_s
            self._emulator.step()

    def on_pad(self, index):
        vehicle = self.vehicles[index]
        near = math.dist(vehicle.position[:2], self.airspace.pads[index]) < 3
        return near and not vehicle.armed and not vehicle.crashed

    def __enter__(self):
        gc.freeze()  # a real autopilot does not pause to collect garbage
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        gc.unfreeze()
        self._emulator.close()
