"""Which recordings show a place: the footage logs, laid over the track in the coverage journal."""

import logging
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import KDTree

from hexpatrol.arrays import Bools, Floats
from hexpatrol.errors import UserError
from hexpatrol.flight.beacon import SILENCE_S
from hexpatrol.flight.payload.log import LINE_S, Kind
from hexpatrol.reports.flight_journal import FlightRecord, coverage_journals, read_flight_of
from hexpatrol.reports.recordings import LoggedRecording, Picture
from hexpatrol.sites.places import find_place
from hexpatrol.sites.site import Site
from hexpatrol.world.ground.camera import Camera
from hexpatrol.world.ground.sight import Scene, sees_each
from hexpatrol.world.ground.spots import Spots, on_ground_m

_log = logging.getLogger(__name__)


class Clip(NamedTuple):
    """A stretch of a video, or one picture. Times are in seconds since 1970."""

    recording: LoggedRecording
    first_s: float
    last_s: float
    picture: Picture | None = None

    @property
    def offsets_s(self) -> list[float] | None:
        """Of its ends, in a video whose start is known."""
        if self.recording.kind is Kind.STILLS or not self.recording.start_seen:
            return None
        return list(self.recording.offset_s(np.array([self.first_s, self.last_s])).tolist())

    @property
    def confirmed(self) -> bool:
        """By the camera's own report."""
        if self.picture:
            return self.picture.heard
        return bool(self.recording.offset_s(np.array(self.first_s)) <= self.recording.confirmed_s)

    def within(self, from_s: float, to_s: float) -> "Clip | None":
        first_s, last_s = max(self.first_s, from_s), min(self.last_s, to_s)
        return self._replace(first_s=first_s, last_s=last_s) if first_s <= last_s else None


def whole(recording: LoggedRecording) -> Clip:
    return Clip(recording, min(recording.began_s, recording.last_s), recording.last_s)


def find_clips(folder: Path, recordings: list[LoggedRecording], place: str) -> list[Clip]:
    """`place` is a zone's name, or a latitude and longitude. Any part of a zone counts."""
    clips, mistakes, flights = [], [], _flights(folder)
    for flight in flights:
        track, arena = flight.track, flight.run.arena
        assert track and arena.spots
        try:
            points_m = _ground_m(arena.site, arena.spots, place)
        except UserError as error:  # another flight in the folder may have had another site
            mistakes.append(error)
            continue
        for agent, name in enumerate(flight.names):
            eyes_m = np.where(track.watching[:, agent, None], track.positions_m[:, agent], np.nan)
            camera = arena.spots.lookout.cameras[agent]
            seen = _sees_any(arena.spots.scene, eyes_m, points_m, camera)
            for recording in recordings:
                if recording.drone == name:
                    clips += _clips(recording, track.utc_s, track.times_s, seen)
    if len(mistakes) == len(flights):
        raise mistakes[0]
    return clips


def _flights(folder: Path) -> list[FlightRecord]:
    flights: list[FlightRecord] = []
    for journal in coverage_journals(folder):
        try:
            if not any(journal in flight.journals for flight in flights):
                flights.append(read_flight_of(journal))
        except UserError as error:
            _log.warning("not searched: %s", error)
    if tracked := [flight for flight in flights if flight.track and flight.run.arena.spots]:
        return tracked
    raise UserError(f"{folder}: holds no coverage journal with the drones' tracks")


def _ground_m(site: Site | None, spots: Spots, place: str) -> Floats:
    if site is None:
        raise UserError("the flight had no site, so it has no zones and no place on Earth")
    shape = find_place(site, place)
    outline_m = shapely.get_coordinates(shapely.segmentize(shape, spots.pitch_m))
    inner_m = spots.points_m[shapely.intersects_xy(shape, spots.points_m[:, :2])]
    return np.vstack([inner_m, on_ground_m(site, spots.scene.surface, outline_m)])


def _sees_any(scene: Scene, eyes_m: Floats, points_m: Floats, camera: Camera) -> Bools:
    seen, points_m = np.zeros(len(eyes_m), bool), points_m[np.isfinite(points_m[:, 2])]
    looks = np.flatnonzero(np.isfinite(eyes_m).all(axis=1))
    if not (len(looks) and len(points_m)):
        return seen
    tree, view = KDTree(points_m[:, :2]), (camera.spread, camera.max_height_m)
    distances_m, nearest = tree.query(eyes_m[looks, :2])
    seen[looks] = sees_each(scene, eyes_m[looks], points_m[nearest], *view)
    # The nearest point may be hidden, or on high ground, while one further off is in view.
    reach_m = camera.spread * (eyes_m[:, 2] - points_m[:, 2].min())
    for look in looks[~seen[looks] & (distances_m <= reach_m[looks])]:
        near_m = points_m[tree.query_ball_point(eyes_m[look, :2], reach_m[look])]
        seen[look] = sees_each(scene, np.tile(eyes_m[look], (len(near_m), 1)), near_m, *view).any()
    return seen


def _clips(recording: LoggedRecording, utc_s: Floats, times_s: Floats, seen: Bools) -> list[Clip]:
    """The arrays have an entry for each look. `times_s` is the patrol's own clock."""
    if recording.kind is Kind.STILLS:
        taken_utc_s = [picture.time_s for picture in recording.pictures]
        taken_s = np.interp(taken_utc_s, utc_s, times_s, math.nan, math.nan)
        looks = np.searchsorted((times_s[1:] + times_s[:-1]) / 2, taken_s)
        shows = seen[looks] & (np.abs(times_s[looks] - taken_s) <= SILENCE_S)
        pictures = [recording.pictures[index] for index in np.flatnonzero(shows)]
        return [Clip(recording, each.time_s, each.time_s, each) for each in pictures]
    until_s = recording.last_s + (0 if recording.ended else LINE_S)
    looks = np.flatnonzero(seen & (utc_s >= recording.began_s) & (utc_s <= until_s))
    apart = (np.diff(looks) > 1) | (np.diff(times_s[looks]) > 2 * SILENCE_S)
    passes = np.split(looks, np.flatnonzero(apart) + 1) if len(looks) else []
    return [Clip(recording, float(utc_s[own[0]]), float(utc_s[own[-1]])) for own in passes]
