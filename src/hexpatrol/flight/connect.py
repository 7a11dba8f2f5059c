"""Opens the MAVLink links of a fleet, each with its pre-flight checks."""

import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from hexpatrol.errors import UserError
from hexpatrol.flight.airspace import Airspace, farthest_m
from hexpatrol.flight.fleet import Fleet
from hexpatrol.flight.link import Clock
from hexpatrol.flight.mavlink.channel import Channel
from hexpatrol.flight.mavlink.codec import read_signing_key
from hexpatrol.flight.mavlink.frames import FleetFrame
from hexpatrol.flight.mavlink.link import MavlinkLink
from hexpatrol.flight.mavlink.port import Port
from hexpatrol.flight.mavlink.profiles import PROFILES, commander_id
from hexpatrol.flight.mavlink.status import Status
from hexpatrol.flight.mavlink.tlog import Tlog
from hexpatrol.flight.preflight.geofence import onboard_fences
from hexpatrol.flight.preflight.inspection import Inspector
from hexpatrol.flight.preflight.preparation import Wait, prepare
from hexpatrol.flight.preflight.requirements import Requirements
from hexpatrol.flight.returns import plan_returns
from hexpatrol.sites.geo import GeoFrame


def open_links(
    fleet: Fleet,
    indices: Iterable[int],
    airspace: Airspace,
    geography: GeoFrame,
    clock: Clock,
    tlog_dir: Path | None,
    ports: dict[str, Port] | None = None,
) -> list[tuple[MavlinkLink, Inspector]]:
    """Vehicles with the same connection share it, so poll them all from one thread.

    `ports` holds the connections that are open already, and gains those opened here.
    """
    datum_from_file, fleet = fleet.datum_amsl_m is None, airspace.settled(fleet)
    fleet.require_mavlink()
    _check_commander_ids(fleet)
    relief, pads_m = airspace.relief, [vehicle.pad.height_m for vehicle in fleet.vehicles]
    rise_m = max(relief.floors_m[1] - min(pads_m), max(pads_m) - relief.lowest_m)
    frame = FleetFrame(geography, fleet.datum_amsl_m or 0.0, airspace.area.centroid.coords[0])
    fences = onboard_fences(airspace.region, airspace.no_fly, frame)
    returns = plan_returns(fleet, airspace)
    ports = {} if ports is None else ports
    opened = []
    with ExitStack() as on_failure:
        for index in indices:
            vehicle, pad = fleet.vehicles[index], airspace.pads[index]
            assert vehicle.connection and vehicle.system_id and vehicle.autopilot
            key = read_signing_key(vehicle.signing_key_file) if vehicle.signing_key_file else None
            if vehicle.connection not in ports:
                ports[vehicle.connection] = Port(vehicle.connection, clock)
                on_failure.callback(ports[vehicle.connection].transport.close)
            tlog = Tlog(tlog_dir, vehicle.name, clock) if tlog_dir else None
            channel = Channel(ports[vehicle.connection], vehicle.system_id, key, tlog)
            on_failure.callback(channel.close)
            from_file = airspace.heights_from_file[index]
            needs = Requirements(
                vehicle=vehicle,
                airframe=fleet.airframe_of(vehicle),
                limits=fleet.limits,
                pad=pad,
                area=airspace.area,
                fences=fences,
                reach_m=farthest_m(airspace.region, pad),
                return_refusal=returns.refusal,
                return_wait_s=returns.waits_s[index],
                alone=len(fleet.vehicles) == 1,
                needs_detour=returns.needs_detour,
                relief=relief,
                tie_m=airspace.tie_m if from_file or datum_from_file else None,
                height_from_file=from_file,
                rise_m=rise_m,
            )
            status = Status(
                PROFILES[vehicle.autopilot],
                frame,
                needs.airframe.battery_cells,
                # Corrected to the file, the layers would shift by its errors between the pads.
                None if from_file else (*pad, vehicle.pad.height_m),
            )
            link = MavlinkLink(channel, status, clock, fleet.limits.coast_s, vehicle.thin_link)
            opened.append((link, Inspector(link, needs)))
        on_failure.pop_all()
    return opened


def commission(
    fleet: Fleet, airspace: Airspace, geography: GeoFrame, clock: Clock, wait: Wait
) -> None:
    """Give emulated vehicles their fence and safe parameters, over the wire and without asking."""
    opened = open_links(fleet, range(len(fleet.vehicles)), airspace, geography, clock, None)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            inspectors = [inspector for _, inspector in opened]
            outcomes = prepare(inspectors, wait, Path(scratch), lambda name, saved: True, True)
    finally:
        for link, _ in opened:
            link.close()
    for outcome in outcomes:
        if outcome.reasons:
            raise UserError(f"{outcome.name}: no-go: {'; '.join(outcome.reasons)}")


def _check_commander_ids(fleet: Fleet) -> None:
    names = {vehicle.system_id: vehicle.name for vehicle in fleet.vehicles}
    for system_id, name in names.items():
        own_id = commander_id(system_id or 0)
        if own_id in names:
            raise UserError(
                f"fleet: {names[own_id]} has system id {own_id}, which we use to speak to {name}. "
                "Choose ids that do not add up to 255."
            )
