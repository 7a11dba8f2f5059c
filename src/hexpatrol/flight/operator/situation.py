"""What the world node tells a console about the flight as a whole."""

import math
from typing import TYPE_CHECKING

from pydantic import BaseModel

from hexpatrol.flight.alarms.alarm import Stage
from hexpatrol.flight.motion import Point

if TYPE_CHECKING:  # a fleet command reads this module, and should start quickly
    from hexpatrol.world.ground.watch import Watch


class ZoneNow(BaseModel):
    name: str
    limit_s: float | None
    wait_s: float  # the longest, of its ground that can be seen
    times_late: int
    unseeable_share: float


class AlarmNow(BaseModel):
    alarm: int
    place: str
    stage: Stage
    code: str
    reason: str
    spot_m: Point | None
    post_m: Point | None
    in_view: bool | None
    age_s: float
    response_s: float | None
    watch_s: float | None
    watched_s: float


class Situation(BaseModel):
    run_id: int
    rehearsed: bool
    patrol_s: float | None  # None before the first drone is on station
    ended: bool
    stations: int
    pads_m: list[Point]
    takeoff_battery: float
    zones: list[ZoneNow]
    alarms: list[AlarmNow]  # the open ones first


def zones_now(watch: "Watch | None") -> list[ZoneNow]:
    if watch is None:
        return []
    from hexpatrol.world.ground.spots import WHOLE_SITE

    waits_s = watch.longest_in_zones_s(watch.waits_s)
    return [
        ZoneNow(
            name=zone.name if len(waits_s) > 1 else WHOLE_SITE,
            limit_s=zone.limit_s if math.isfinite(zone.limit_s) else None,
            wait_s=wait_s,
            times_late=late,
            unseeable_share=1 - watch.spots.seeable[zone.spots].mean(),
        )
        for zone, wait_s, late in zip(watch.spots.zones, waits_s, watch.times_late, strict=True)
        if len(zone.spots)
    ]
