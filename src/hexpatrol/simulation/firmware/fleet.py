"""One firmware instance for each vehicle of a fleet file, stepped by one clock."""

import math
import tempfile
import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import shapely

from hexpatrol.errors import UserError
from hexpatrol.files import check_writable, unused_path
from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.emulator.aircraft import DEFAULT_CELLS
from hexpatrol.flight.emulator.geodesy import Ground
from hexpatrol.flight.emulator.radios import Radio, Radios
from hexpatrol.flight.fleet import Fleet
from hexpatrol.flight.link import TAKEOFF_HEIGHT_M, Clock
from hexpatrol.flight.mavlink.port import split_frames
from hexpatrol.simulation.firmware.arducopter import ArduCopterVehicle
from hexpatrol.simulation.firmware.instance import catch_up
from hexpatrol.simulation.firmware.programs import find_programs
from hexpatrol.simulation.firmware.px4 import Px4Vehicle
from hexpatrol.simulation.firmware.vehicle import FirmwareVehicle, Setup

_KINDS: dict[str, type[ArduCopterVehicle | Px4Vehicle]] = {
    "arducopter": ArduCopterVehicle,
    "px4": Px4Vehicle,
}


def check_simulated_ground(fleet: Fleet, airspace: Airspace) -> None:
    """A firmware's simulator knows no terrain: its ground is level with the vehicle's pad."""
    floor = airspace.relief.floor
    inside = shapely.intersects(airspace.region, shapely.points(floor.nodes_m))
    lowest_m = floor.heights_m[inside].min(initial=airspace.relief.floors_m[1])
    for vehicle in airspace.settled(fleet).vehicles:
        if (short_m := TAKEOFF_HEIGHT_M - vehicle.return_height_m - lowest_m) > 0:
            raise UserError(
                f"--sitl: {vehicle.name} would hit its simulator's ground, which is level with its "
                f"pad, where the terrain is low. Give it a pad {math.ceil(short_m)} m lower or a "
                "layer that much higher, or rehearse on the emulator."
            )


class FirmwareFleet:
    """A `SimulatedFleet`: a firmware on each pad, with its stock safety parameters.

    `program` is one SITL program, or one for each autopilot. A vehicle that names no autopilot
    gets the first. `wind_m_s` blows towards east and north. Each instance's console output goes
    to `folder`, as NAME.log, then NAME.2.log. Everything else that it writes is temporary.
    """

    def __init__(
        self,
        program: Path | Sequence[Path],
        fleet: Fleet,
        pads: Sequence[tuple[float, float]],
        anchor_lat_lon: tuple[float, float],
        clock: Clock,
        wind_m_s: tuple[float, float] = (0.0, 0.0),
        folder: Path | None = None,
        seed: int = 0,
    ) -> None:
        programs = find_programs(program)
        for entry in fleet.vehicles:
            if entry.autopilot and entry.autopilot not in programs:
                raise UserError(
                    f"{entry.name} has the autopilot {entry.autopilot}: give that SITL program too"
                )
        self._clock, self._lock = clock, threading.RLock()
        self.vehicles: list[FirmwareVehicle] = []
        with ExitStack() as cleanup:
            radios = cleanup.enter_context(closing(Radios(fleet, next(iter(programs)))))
            self.fleet = fleet = radios.fleet
            ground = Ground(*anchor_lat_lon, fleet.datum_amsl_m or 0.0)
            scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory())).resolve()
            logs = folder or scratch
            check_writable(logs / "probe")
            for index, (entry, pad) in enumerate(zip(fleet.vehicles, pads, strict=True)):
                assert entry.autopilot and entry.system_id
                airframe = fleet.airframe_of(entry)
                setup = Setup(
                    name=entry.name,
                    program=programs[entry.autopilot],
                    folder=scratch / str(index),
                    log=unused_path(logs, entry.name, ".log"),
                    system_id=entry.system_id,
                    ground=ground,
                    pad=(*pad, entry.pad.height_m),
                    battery_cells=airframe.battery_cells or DEFAULT_CELLS,
                    endurance_s=airframe.endurance_s,
                    wind_m_s=wind_m_s,
                    seed=seed * 1000 + index,
                )
                setup.folder.mkdir()
                setup.log.touch()
                started = _KINDS[entry.autopilot](setup, radios.of[index], clock, self._lock)
                cleanup.callback(started.instance.close)
                self.vehicles.append(started)
            for vehicle in self.vehicles:
                vehicle.ask_version()
            for vehicle in self.vehicles:
                vehicle.instance.time_s = clock()
            self._tails: dict[Radio, bytes] = dict.fromkeys(radios.of, b"")
            self._cleanup = cleanup.pop_all()

    @property
    def firmware(self) -> list[str]:
        """Each firmware that flies, with its version and commit."""
        return sorted({vehicle.firmware for vehicle in self.vehicles})

    def step(self) -> None:
        """Pass messages on, and wait until every firmware has caught up with the clock."""
        with self._lock:
            for radio, tail in self._tails.items():
                frames, self._tails[radio] = split_frames(tail + b"".join(radio.read()))
                for vehicle in self.vehicles:
                    if vehicle.radio is radio:
                        vehicle.receive(frames)
            catch_up([vehicle.instance for vehicle in self.vehicles], self._clock())

    def close(self) -> None:
        with self._lock:
            self._cleanup.close()
