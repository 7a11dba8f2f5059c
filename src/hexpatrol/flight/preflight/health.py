"""What a vehicle's telemetry must show before it may take off."""

import math
from collections.abc import Iterator

from shapely import Point

from hexpatrol.flight.mavlink.altimeter import MAX_ERROR_M
from hexpatrol.flight.mavlink.link import MavlinkLink
from hexpatrol.flight.mavlink.status import PREARM, UNKNOWN, Status
from hexpatrol.flight.mavlink.streams import THIN_BUDGET_B_S
from hexpatrol.flight.preflight.requirements import Requirements
from hexpatrol.flight.terrain import likely_cause

MIN_SATELLITES = 8
MAX_HDOP = 2.0
MIN_POSITION_RATE_HZ = 3.0
PAD_TOLERANCE_M = 3.0
_FILE_TOLERANCE_M = 1.5  # no height is corrected to a file's, so what is left must be small
_MIN_THIN_COAST_S = 1.0  # a few set-points must be able to go missing
_GEOFENCE = 0x10_0000


def silence(link: MavlinkLink) -> str:
    """Why no heartbeat has come."""
    channel = link.channel
    if channel.rejected_frames and channel.codec.signs:
        return "its messages are not signed with the key in signing_key_file"
    others = sorted(channel.port.system_ids_heard - {channel.system_id})
    hint = f" (heard instead: {', '.join(map(str, others))})" if others else ""
    return f"no heartbeat from system {channel.system_id} on {channel.port.connection}{hint}"


def passing_problems(link: MavlinkLink, needs: Requirements) -> Iterator[str]:
    """Problems that a vehicle which has just started may soon be over."""
    status, position_rate_hz = link.status, link.streams.position_rate_hz
    yield from _gps(status)
    if not status.estimator_ok or status.glitch_flagged:
        yield "its estimator has no sound position"
    elif position_rate_hz < MIN_POSITION_RATE_HZ:
        yield (
            f"its link is too thin: its position comes at {position_rate_hz:.1f} Hz, under "
            f"{MIN_POSITION_RATE_HZ:g} Hz. Raise {status.profile.rate_parameters}"
        )
    if position_rate_hz and not status.armed:
        yield from _height(status, needs)
    if not status.landed_state:
        yield "it does not say whether it has landed"
    if status.battery is None:
        yield "it reports no battery level"


def own_checks(status: Status) -> Iterator[str]:
    """What the autopilot says that it has turned off."""
    system = status.latest.get(1)
    if system is None:
        return
    enabled = system.onboard_control_sensors_enabled
    if system.onboard_control_sensors_present & ~enabled & PREARM:
        yield "its arming checks are turned off"
    if status.profile.reports_fence_enabled and not enabled & _GEOFENCE:
        yield "it reports that its fence is not enabled"


def lasting_problems(link: MavlinkLink, needs: Requirements) -> Iterator[str]:
    status = link.status
    if status.armed:
        yield "it is armed"
    if link.conflict:
        yield link.conflict
    yield from _radio(link, needs)
    yield from _battery(status, needs)
    if status.has_fix and not status.armed and link.now_s - status.pose_s < 2:
        yield from _place(status, needs)


def _radio(link: MavlinkLink, needs: Requirements) -> Iterator[str]:
    port = link.channel.port
    # Ten bits a byte, and a radio takes turns to send and to listen.
    needed_baud = 20 * THIN_BUDGET_B_S * port.vehicles
    if port.baud < needed_baud:
        yield (
            f"its link is too thin: {port.baud:,.0f} baud for {port.vehicles} of the fleet, which "
            f"need {needed_baud:,}. Raise the baud rate of its connection and of the radios, or "
            "add a radio"
        )
    if link.thin and needs.limits.coast_s < _MIN_THIN_COAST_S:
        yield f"its link is thin: raise limits.coast_s to {_MIN_THIN_COAST_S:g} s or more"


def _gps(status: Status) -> Iterator[str]:
    if not status.has_fix:
        yield "no 3D GPS fix"
        return
    gps = status.latest[24]
    if gps.satellites_visible < MIN_SATELLITES:
        yield f"{gps.satellites_visible} satellites, fewer than {MIN_SATELLITES}"
    if gps.eph != UNKNOWN and gps.eph > MAX_HDOP * 100:
        yield f"HDOP is {gps.eph / 100:.1f}, over {MAX_HDOP:g}"


def _battery(status: Status, needs: Requirements) -> Iterator[str]:
    cells, needed = needs.airframe.battery_cells, needs.limits.takeoff_battery
    if cells is None and status.profile.gauge_assumes_full:
        yield (
            f"{status.profile.name} takes any pack for full at boot: give its airframe "
            "battery_cells in the fleet file, so that the voltage can be checked"
        )
    millivolts = status.latest[1].voltage_battery if 1 in status.latest else UNKNOWN
    if cells and not 2500 * cells < millivolts < min(4450 * cells, UNKNOWN):
        reading = "no voltage" if millivolts == UNKNOWN else f"{millivolts / 1000:.1f} V"
        yield f"it reports {reading}, which does not fit battery_cells: {cells}"
    elif status.battery is not None and status.battery < needed:
        yield f"battery at {status.battery:.0%}, below {needed:.0%}"


def _place(status: Status, needs: Requirements) -> Iterator[str]:
    x, y, _ = status.position
    distance_m, limit_m = needs.area.distance(Point(x, y)), needs.limits.max_pad_distance_m
    if distance_m > limit_m:
        yield f"it is {distance_m:,.0f} m from the site, over the limit of {limit_m:g} m"
    if (off_m := math.dist((x, y), needs.pad)) > PAD_TOLERANCE_M:
        latitude, longitude = (value / 1e7 for value in status.frame.to_global(x, y))
        yield f"it stands {off_m:,.0f} m from its pad, at lat {latitude:.7f}, lon {longitude:.7f}"


def _height(status: Status, needs: Requirements) -> Iterator[str]:
    datum_m, height_m = status.frame.datum_amsl_m, status.altimeter.read_m
    read_m, pad_m = datum_m + height_m, datum_m + needs.vehicle.pad.height_m
    if abs(read_m - pad_m) <= (_FILE_TOLERANCE_M if needs.height_from_file else MAX_ERROR_M):
        return
    reads = f"it reads {read_m:.1f} m above sea level, but"
    if needs.tie_m is None:
        yield f"{reads} datum_amsl_m and its pad's height_m make {pad_m:.1f} m: layers would shift"
    elif abs(read_m - pad_m) > needs.tie_m:
        yield f"{reads} the terrain puts its pad at {pad_m:.1f} m. {likely_cause(read_m, pad_m)}"
    else:
        datum, height = (
            (datum_m, height_m)
            if needs.height_from_file
            else (datum_m + read_m - pad_m, needs.vehicle.pad.height_m)
        )
        yield (
            f"{reads} the terrain puts its pad at {pad_m:.1f} m: layers would shift. If the drone "
            f"is right, write datum_amsl_m: {datum:.1f}, and height_m: {height:.1f} in its pad"
        )
