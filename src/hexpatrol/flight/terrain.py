"""Fits a fleet to its site's ground: the file's tie to the pads, the floor, and the obstacles."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from hexpatrol.arrays import Floats
from hexpatrol.errors import UserError
from hexpatrol.flight.fleet import LEAST_SPACING_M, MIN_CLEARANCE_M, Airframe, Fleet, Limits
from hexpatrol.flight.motion import Point, clamp
from hexpatrol.sites.site import Site
from hexpatrol.sites.terrain.heights import HeightMap, Terrain
from hexpatrol.world.ground.relief import HEIGHT_ERROR_M, Envelope, Relief

PAD_ZONE_M = 10.0  # only this near to its pad may a steered drone be low
RATE_SHARE = 0.8  # of the climb and descent rates, for following. The rest corrects errors
LEVEL_STOP_M = 2.0  # the most that the floor may rise or fall under a drone that brakes level
_TIE_M = 5.0  # for a drone's reading, and for the sea levels of different surveys
_PAD_RISE_M = 3.0  # within the pad's zone: less than the height of a take-off
_STEEPEST = 1.0
_FOOT_M = 0.3048
_GEOID_M = 110.0  # the most that sea level and the ellipsoid differ


class Tie(NamedTuple):
    datum_amsl_m: float
    file_datum_m: float  # the same level, as the file counts
    pad_heights_m: list[float]
    doubt_m: float  # by which the pads and the file still disagree


def overflying(site: Site, lowest_layer_m: float) -> Site:
    """The site with the obstacles that the layer clears as `overflown`, the rest as `no_fly`."""
    zones = (*site.no_fly, *site.overflown)
    clears_m = lowest_layer_m - MIN_CLEARANCE_M
    overflown = tuple(z for z in zones if z.height_m is not None and z.height_m <= clears_m)
    if overflown == site.overflown:
        return site
    return replace(site, no_fly=tuple(z for z in zones if z not in overflown), overflown=overflown)


def following_m_s(airframe: Airframe, slope: float) -> float:
    """The fastest that it may fly along a floor of this slope, which is positive uphill."""
    if not slope:
        return math.inf
    rate_m_s = RATE_SHARE * (airframe.climb_m_s if slope > 0 else airframe.descent_m_s)
    stopping_m_s = math.sqrt(2 * airframe.braking_m_s2 * LEVEL_STOP_M / abs(slope))
    return min(rate_m_s / abs(slope), stopping_m_s)


def gentle_slope(airframe: Airframe) -> float:
    """The steepest that does not slow it down."""
    speed_m_s, rate_m_s = airframe.max_speed_m_s, min(airframe.climb_m_s, airframe.descent_m_s)
    stopping_m = speed_m_s**2 / (2 * airframe.braking_m_s2)
    return min(RATE_SHARE * rate_m_s / speed_m_s, LEVEL_STOP_M / stopping_m)


def steepest_slope(limits: Limits) -> float:
    """On it, two layers are as near in three dimensions as level layers may be."""
    return min(_STEEPEST, math.sqrt((limits.layer_spacing_m / LEAST_SPACING_M) ** 2 - 1))


def highest_m(airframe: Airframe, limits: Limits) -> float:
    """How far above the lowest possible ground its layer may be."""
    return min(limits.ceiling_m - LEVEL_STOP_M, airframe.camera.max_height_m + HEIGHT_ERROR_M)


def top_layer_m(site: Site, region: BaseGeometry, airframe: Airframe, limits: Limits) -> float:
    """The highest layer that keeps under the ceiling and within its camera's resolution."""
    if site.terrain is None:
        return min(limits.ceiling_m, airframe.camera.max_height_m)
    gaps_m = _envelope(site.covering(region), region, 0.0, 0.0).gaps_m(steepest_slope(limits))
    return highest_m(airframe, limits) - float(gaps_m.max())


def too_steep(site: Site, layer_m: float, airframe: Airframe, limits: Limits) -> BaseGeometry:
    """The ground of a site's area that this layer cannot follow. Empty if there is none."""
    if site.terrain is None:
        return shapely.Polygon()
    envelope = _envelope(site, site.area, 0.0, 0.0)
    over = envelope.gaps_m(steepest_slope(limits)) > highest_m(airframe, limits) - layer_m
    low_m = envelope.highs.nodes_m[over] - envelope.highs.pitch_m / 2
    squares = shapely.box(*low_m.T, *(low_m + envelope.highs.pitch_m + 1e-6).T)
    return shapely.union_all(squares) & site.area


def _pad_rise_m(terrain: Terrain, pad: Point) -> float:
    """How far the ground near a pad rises above it. Infinite if that is unknown."""
    angles = np.linspace(0, math.tau, 16, endpoint=False)
    around_m = np.outer(np.linspace(0, PAD_ZONE_M, 6), np.exp(1j * angles)).ravel()
    peaks = terrain.surface._replace(heights_m=terrain.peaks_m)
    peaks_m = peaks.at(np.column_stack([around_m.real, around_m.imag]) + pad)
    return float(np.nan_to_num(peaks_m.max() - peaks_m[0], nan=math.inf))


def suits_a_pad(site: Site, pad: Point) -> bool:
    """With some to spare, as a made-up pad's place is rounded."""
    return site.terrain is None or _pad_rise_m(site.terrain, pad) <= 0.95 * _PAD_RISE_M


def tie_bound_m(terrain: Terrain) -> float:
    """How far the file's ground may be from a pad."""
    return _TIE_M + terrain.error_m


def likely_cause(true_m: float, file_m: float) -> str:
    """Why a terrain file and a height above sea level are far apart."""
    near_m = min(2 * _TIE_M, abs(true_m - file_m) / 2)
    if abs(file_m * _FOOT_M - true_m) < near_m:
        return "The file seems to be in feet: convert it to metres"
    if abs(true_m * _FOOT_M - file_m) < near_m:
        return "datum_amsl_m seems to be in feet"
    if abs(true_m - file_m) < _GEOID_M:
        return "One of them may count from the ellipsoid, and not from sea level"
    return "Check datum_amsl_m, the pad's place, and the file's unit"


def fit_relief(
    site: Site, region: BaseGeometry, fleet: Fleet, pads: Sequence[Point]
) -> tuple[Relief, list[float]]:
    """The relief of a flight within `region`, and the heights of its pads."""
    if site.terrain is None:
        fleet.check_over_flat_ground()
        heights_m = [vehicle.pad.height_m for vehicle in fleet.vehicles]
        return replace(Relief.flat(), obstacles=site.overflown), heights_m
    for vehicle, pad in zip(fleet.vehicles, pads, strict=True):
        _check_pad(site, vehicle.name, pad, vehicle.flies)
    tie = _tie(site.terrain, fleet, pads)
    envelope = _envelope(site, region, tie.file_datum_m, tie.doubt_m)
    floor, lowest_m = _floor(site, envelope, fleet), float(envelope.lows_m.min())
    relief = Relief(envelope.surface, floor, tie.datum_amsl_m, lowest_m, site.overflown)
    return relief, tie.pad_heights_m


def _place(site: Site, point_m: Point | Floats) -> str:
    if site.frame is None:
        return f"x {point_m[0]:.0f}, y {point_m[1]:.0f}"
    return "lat {:.5f}, lon {:.5f}".format(*site.frame.to_degrees(point_m))


def _envelope(site: Site, region: BaseGeometry, datum_m: float, doubt_m: float) -> Envelope:
    assert site.terrain
    envelope = Envelope.of(site.terrain, region, datum_m, doubt_m)
    if len(envelope.unknown_m):
        raise UserError(
            f"terrain: the flight passes over {_place(site, envelope.unknown_m[0])}, where the "
            "files have no height. Add a file that has, or move the pads."
        )
    return envelope


def _check_pad(site: Site, name: str, pad: Point, flies: bool) -> None:
    assert site.terrain
    if math.isinf(rise_m := _pad_rise_m(site.terrain, pad)):
        raise UserError(f"{name}: the terrain has no height at its pad, at {_place(site, pad)}")
    if flies and rise_m > _PAD_RISE_M:
        raise UserError(
            f"{name}: the ground within {PAD_ZONE_M:g} m of its pad rises by {rise_m:.1f} m, past "
            f"the limit of {_PAD_RISE_M:g} m. Move the pad to gentler ground."
        )


def _tie(terrain: Terrain, fleet: Fleet, pads: Sequence[Point]) -> Tie:
    """The file is shifted as a whole, so its errors between the pads move no layer."""
    files_m: list[float] = terrain.surface.at(pads).tolist()
    pairs = list(zip(fleet.vehicles, files_m, strict=True))
    stated = [(vehicle, file_m) for vehicle, file_m in pairs if vehicle.pad.surveyed]
    datums_m = [file_m - vehicle.pad.height_m for vehicle, file_m in stated]
    if stated:
        file_datum_m = statistics.median(datums_m)
    elif fleet.datum_amsl_m is None:
        file_datum_m = round(min(files_m), 1)
    else:  # the datum is the ground at the pads
        file_datum_m = clamp(fleet.datum_amsl_m, min(files_m), max(files_m))
    datum_m = file_datum_m if fleet.datum_amsl_m is None else fleet.datum_amsl_m
    claims = [(f"{v.name}'s pad", datum_m + v.pad.height_m, file_m) for v, file_m in stated]
    for what, true_m, file_m in claims or [("the pads", datum_m, file_datum_m)]:
        if abs(true_m - file_m) > (bound_m := tie_bound_m(terrain)):
            cause = likely_cause(true_m, file_m)
            if abs(datum_m - file_datum_m) <= bound_m:
                cause = "Check its height_m, or leave that out"
            raise UserError(
                f"no-go: the fleet file puts {what} at {true_m:.1f} m above sea level, and the "
                f"terrain at {file_m:.1f} m. They may differ by {bound_m:g} m. {cause}."
            )
    heights_m = [v.pad.height_m if v.pad.surveyed else m - file_datum_m for v, m in pairs]
    doubt_m = max((abs(each_m - file_datum_m) for each_m in datums_m), default=0.0)
    # The file may be wrong only at the pads, as under a tree, and right everywhere else.
    doubt_m = max(doubt_m, abs(datum_m - file_datum_m) - terrain.error_m)
    return Tie(datum_m, file_datum_m, heights_m, doubt_m)


def _floor(site: Site, envelope: Envelope, fleet: Fleet) -> HeightMap:
    limits, peak_m = fleet.limits, float(envelope.highs.heights_m.max())
    drones = [(vehicle, fleet.airframe_of(vehicle)) for vehicle in fleet.vehicles if vehicle.flies]
    if not drones:
        return HeightMap.level(peak_m)
    top, airframe = min(drones, key=lambda pair: highest_m(pair[1], limits) - pair[0].altitude_m)
    room_m = highest_m(airframe, limits) - top.altitude_m
    if envelope.span_m <= limits.level_ground_m and peak_m - envelope.lows_m.min() <= room_m:
        return HeightMap.level(peak_m)
    steepest = steepest_slope(limits)
    gaps_m = envelope.gaps_m(steepest)
    if (excess_m := gaps_m.max() - room_m) > 0:
        worst_m = envelope.highs.nodes_m.reshape(-1, 2)[gaps_m.argmax()]
        limit = f"the ceiling of {limits.ceiling_m:g} m"
        if highest_m(airframe, limits) < limits.ceiling_m - LEVEL_STOP_M:
            limit = f"the {airframe.camera.max_height_m:.0f} m at which its camera is sharp enough"
        cures = ["leave that ground out of the area"]
        if (fitting_m := math.floor(top.altitude_m - excess_m)) >= MIN_CLEARANCE_M:
            cures.insert(0, f"keep the layers at or under {fitting_m} m")
        if envelope.gaps_m(_STEEPEST).max() <= room_m:
            cures.append("raise layer_spacing_m, which lets layers slope more")
        raise UserError(
            f"terrain: the ground at {_place(site, worst_m)} is too steep or too uncertain to "
            f"follow: there, {top.name} on its layer at {top.altitude_m:g} m could be "
            f"{math.ceil(excess_m)} m above {limit}. You can {', or '.join(cures)}."
        )
    gentle = min(steepest, *(gentle_slope(airframe) for _, airframe in drones))
    return envelope.floor(gentle, steepest, room_m)
