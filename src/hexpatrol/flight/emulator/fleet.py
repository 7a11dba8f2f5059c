"""Emulated vehicles for a whole fleet file, stepped by one clock."""

from collections.abc import Callable, Sequence

from hexpatrol.flight.emulator.aircraft import Aircraft, Conditions
from hexpatrol.flight.emulator.geodesy import Ground
from hexpatrol.flight.emulator.radios import Radio, Radios
from hexpatrol.flight.emulator.vehicle import FIRMWARE, EmulatedVehicle
from hexpatrol.flight.fleet import Fleet
from hexpatrol.world.ground.relief import Relief

STEP_S = 0.05


class EmulatedFleet:
    """Stands a vehicle, with factory parameters, on each pad.

    `fleet` is the given one with every connection moved to this machine. Without a `relief`, the
    ground under each vehicle is as high as its pad.
    """

    def __init__(
        self,
        fleet: Fleet,
        pads: Sequence[tuple[float, float]],
        anchor_lat_lon: tuple[float, float],
        clock: Callable[[], float],
        seed: int = 0,
        conditions: Conditions | None = None,
        relief: Relief | None = None,
    ) -> None:
        conditions = conditions or Conditions()
        ground = Ground(*anchor_lat_lon, fleet.datum_amsl_m or 0.0)
        self._clock, self._now_s = clock, clock()
        self._listeners: dict[Radio, list[EmulatedVehicle]] = {}
        self._radios = Radios(fleet, "px4")
        self.fleet = fleet = self._radios.fleet
        self.vehicles: list[EmulatedVehicle] = []
        for index, (entry, (east_m, north_m)) in enumerate(zip(fleet.vehicles, pads, strict=True)):
            airframe, own_seed = fleet.airframe_of(entry), seed * 1000 + index
            pad = east_m, north_m, entry.pad.height_m
            radio, autopilot, system_id = self._radios.of[index], entry.autopilot, entry.system_id
            assert autopilot and system_id
            firmware = FIRMWARE[autopilot]
            tilt_deg = firmware.FACTORY_PARAMETERS[firmware.TILT_PARAMETER]
            aircraft = Aircraft(airframe, pad, tilt_deg, conditions, own_seed)
            if relief and not relief.plain:
                aircraft.stand_on(relief)
            vehicle = EmulatedVehicle(
                autopilot, system_id, aircraft, ground, radio, conditions.lag_s, own_seed
            )
            self.vehicles.append(vehicle)
            self._listeners.setdefault(radio, []).append(vehicle)

    def step(self) -> None:
        """Read the sockets and catch up with the clock. Never waits."""
        now_s = self._clock()
        for radio, vehicles in self._listeners.items():
            for data in radio.read():
                for vehicle in vehicles:
                    vehicle.receive(data, now_s)
        while self._now_s + STEP_S <= now_s + 1e-6:
            self._now_s += STEP_S
            for vehicle in self.vehicles:
                vehicle.advance(STEP_S, self._now_s)

    def close(self) -> None:
        self._listeners.clear()
        self._radios.close()
