"""A link to any robot that reports its pose and obeys a velocity.

Such a robot has no modes, so take-off and landing are flown here, as slow climbs and descents.
"""

import math
from collections.abc import Callable
from dataclasses import replace

from hexpatrol.flight.fleet import Vehicle
from hexpatrol.flight.link import (
    NEVER,
    STILL,
    TAKEOFF_HEIGHT_M,
    Clock,
    Mode,
    Request,
    Telemetry,
    Vector,
)
from hexpatrol.flight.motion import Point
from hexpatrol.world.ground.relief import HeightAt

ON_PAD_M = 3.0
_ALOFT_M = 2.0
_CLIMB_M_S = 1.0
_SINK_M_S = 0.7
_SETTLED_M, _SETTLED_S = 0.3, 3.0  # sinking less than this in that long means touch-down
_VELOCITY_SPAN_S = 0.2  # differences over less are mostly noise
_FRESH_S = 1.0


class VelocityLink:
    """A `VehicleLink` and its `Preflight`."""

    def __init__(
        self,
        vehicle: Vehicle,
        pad: Point,
        clock: Clock,
        send: Callable[[Vector], None],
        ground_at: HeightAt = lambda x, y: 0.0,
    ) -> None:
        self._ground_at, self._pad_rise_m = ground_at, vehicle.pad.height_m - ground_at(*pad)
        self._vehicle, self._clock, self._send = vehicle, clock, send
        self._pad: Vector = (*pad, vehicle.pad.height_m)
        self._seen = Telemetry(mode=Mode.HOLD, mode_name="velocity")
        self._earlier: tuple[float, Vector] = (NEVER, STILL)
        self._lowest: tuple[float, float] = (NEVER, math.inf)

    def hear_pose(self, position: Vector, yaw: float) -> None:
        if not math.isfinite(sum(position) + yaw):
            return
        now_s, seen = self._clock(), self._seen
        if seen.pose_s == NEVER and self._vehicle.flies and self._height_m(position) > _ALOFT_M:
            seen = replace(seen, armed=True, airborne=True, mode=Mode.MANUAL)
        then_s, (x, y, z) = self._earlier
        velocity = seen.velocity
        if (span_s := now_s - then_s) >= _VELOCITY_SPAN_S:
            east, north, up = position[0] - x, position[1] - y, position[2] - z
            velocity = east / span_s, north / span_s, up / span_s
            self._earlier = now_s, position
        self._seen = replace(
            seen,
            heard_s=now_s,
            pose_s=now_s,
            position=position,
            velocity=velocity,
            yaw=yaw,
            position_ok=True,
        )

    def hear_battery(self, charge: float) -> None:
        if 0 <= charge <= 1:
            self._seen = replace(self._seen, battery=charge)

    def poll(self) -> Telemetry:
        seen, now_s = self._seen, self._clock()
        height_m, flies = seen.position[2] - self._pad[2], self._vehicle.flies
        if seen.mode in (Mode.TAKEOFF, Mode.LAND) and now_s - seen.pose_s > _FRESH_S:
            self._send(STILL)
            self._lowest = now_s, math.inf
        elif seen.mode is Mode.TAKEOFF:
            self._seen = replace(seen, airborne=height_m > _SETTLED_M or not flies)
            if height_m >= TAKEOFF_HEIGHT_M or not flies:
                self._seen = replace(self._seen, mode=Mode.EXTERNAL, pending=None)
            self._send((0.0, 0.0, _CLIMB_M_S if flies else 0.0))
        elif seen.mode is Mode.LAND:
            if height_m < self._lowest[1] - _SETTLED_M:
                self._lowest = now_s, height_m
            if not flies or now_s - self._lowest[0] > _SETTLED_S:
                self._stop()
            else:
                self._send((0.0, 0.0, -_SINK_M_S))
        elif seen.mode is Mode.MANUAL and self._height_m(seen.position) < _SETTLED_M:
            self._seen = replace(seen, armed=False, airborne=False, mode=Mode.HOLD)
        return self._seen

    def request(self, request: Request) -> None:
        seen = self._seen
        if request is Request.TAKE_OFF:
            self._seen = replace(seen, armed=True, mode=Mode.TAKEOFF, pending=request)
        elif request in (Request.CONTROL, Request.RECLAIM):
            self._seen = replace(seen, mode=Mode.EXTERNAL, pending=None)
        elif request is Request.LAND:
            self._seen = replace(seen, mode=Mode.LAND, pending=None)
            self._lowest = self._clock(), math.inf
        else:
            self._stop()

    def cancel(self) -> None:
        if self._seen.mode is Mode.TAKEOFF:
            self._seen = replace(self._seen, mode=Mode.EXTERNAL, pending=None)
            self._send(STILL)

    def send_velocity(self, velocity: Vector, yaw: float) -> None:
        if self._seen.mode is Mode.EXTERNAL:
            self._send(velocity)

    def vouch(self, alive: bool) -> None:
        """There is no heartbeat. The robot must stop by itself when commands do."""

    def close(self) -> None:
        if self._seen.mode in (Mode.EXTERNAL, Mode.TAKEOFF):
            self._send(STILL)

    def begin(self) -> None:
        pass

    def verdict(self) -> list[str] | None:
        distance_m = math.dist(self._seen.position, self._pad)
        return [f"it is {distance_m:.1f} m from its pad"] if distance_m > ON_PAD_M else []

    def _height_m(self, position: Vector) -> float:
        """Over the ground, which is tied to the pad. In a pit, it may fly below its pad."""
        x, y, z = position
        return z - self._ground_at(x, y) - self._pad_rise_m

    def _stop(self) -> None:
        self._send(STILL)
        self._seen = replace(self._seen, armed=False, airborne=False, mode=Mode.HOLD, pending=None)
