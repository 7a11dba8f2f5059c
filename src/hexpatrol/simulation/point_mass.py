"""A vehicle with no wire: the motion model, GPS noise and an autopilot's failsafes.

It is cheap enough for thousands of missions. `flight.emulator` is the one that speaks MAVLink.
"""

import math
import random
from dataclasses import replace

from hexpatrol.flight.fleet import Fleet
from hexpatrol.flight.link import (
    NEVER,
    STILL,
    TAKEOFF_HEIGHT_M,
    Clock,
    Lean,
    Mode,
    Request,
    Telemetry,
    Vector,
)
from hexpatrol.flight.motion import Point, capped
from hexpatrol.flight.multicopter import CALM, Multicopter
from hexpatrol.flight.returns import Returns
from hexpatrol.world.ground.relief import Relief

_GPS_ERROR_M = 0.4
_FAILSAFE_DELAY_S = 5.0
_DEAD_RECKONING_S = 5.0
_RETURN_M_S = {"px4": 5.0, "arducopter": 10.0}
_CRITICAL_CHARGE = 0.07
_GROUND_DISARM_S = 2.0
_ATTEMPTS = 25


class PointMass(Multicopter):
    """Both ends of a `VehicleLink`, and its `Preflight`. Each way, the link lags one step."""

    def __init__(
        self,
        fleet: Fleet,
        index: int,
        pad: Point,
        clock: Clock,
        seed: int,
        *,
        returns: Returns,
        wind_m_s: Point = CALM,
        gust_m_s: float = 0.0,
        relief: Relief | None = None,
    ) -> None:
        self._vehicle = vehicle = fleet.vehicles[index]
        self._airframe = fleet.airframe_of(vehicle)
        self._coast_s, self._pad, self._clock = fleet.limits.coast_s, pad, clock
        self._failsafe = Mode.RETURN if returns.allowed else Mode.LAND
        self._wait_s, self._home_s = returns.waits_s[index], math.inf
        self._random = random.Random(seed)
        place = (*pad, vehicle.pad.height_m)
        super().__init__(self._airframe, place, self._random, wind_m_s, gust_m_s)
        self._return_m = vehicle.altitude_m
        if relief and not relief.plain:
            self.stand_on(relief)
            self._return_m += relief.floors_m[1]

        self.armed = False
        self.mode = Mode.HOLD
        self.commands_received = 0

        self.uplink_cut = self.downlink_cut = self.gps_lost = False
        self.loss = 0.0
        self.gps_offset: Point = (0.0, 0.0)
        self.stick = STILL
        self.objections: list[str] = []

        self._boots, self._asked, self._vouching = 0, True, False
        self._pending: Request | None = None
        self._attempts, self._failure = 0, ""
        self._sent: Vector | None = None
        self._setpoint = self._gps_error = STILL
        self._fix_s = NEVER
        self._setpoint_s = self._vouched_s = self._gps_s = self._holding_until_s = NEVER
        self._grounded_s = 0.0
        self._seen = self._on_the_way = Telemetry()

    @property
    def mode_name(self) -> str:
        return self.mode.value

    # The link

    def poll(self) -> Telemetry:
        if self._vouching and self._gets_through(self.uplink_cut):
            self._vouched_s = self._clock()
        return self._seen

    def request(self, request: Request) -> None:
        self._pending, self._attempts, self._failure, self._asked = request, 0, "", True
        self._seen = self._on_the_way = self._with_link_state(self._seen)

    def cancel(self) -> None:
        self._pending = self._sent = None

    def send_velocity(self, velocity: Vector, yaw: float) -> None:
        if self._gets_through(self.uplink_cut):
            self._sent = velocity
            self.commands_received += 1

    def vouch(self, alive: bool) -> None:
        self._vouching = alive

    def close(self) -> None:
        """The node dies."""
        self.cancel()
        self._vouching = False

    def begin(self) -> None:
        pass

    def verdict(self) -> list[str] | None:
        return self.objections

    # What happens to it

    def pilot_takes_over(self, stick: Vector = STILL) -> None:
        self.stick = stick
        self.switch_mode(Mode.MANUAL)

    def switch_mode(self, mode: Mode) -> None:
        """A mode change that the link did not ask for."""
        self.mode, self._asked, self._pending, self._home_s = mode, False, None, math.inf

    def reboot(self) -> None:
        self._boots += 1
        self.armed = False
        self.switch_mode(Mode.MANUAL)

    def swap_battery(self, charge: float = 1.0) -> None:
        self.charge, self.drain = charge, 1 / self._airframe.endurance_s
        self.reboot()

    # The vehicle

    def step(self, dt_s: float) -> None:
        now_s = self._clock()
        if self.armed or self.airborne:
            self._run_failsafes(now_s)
            self._advance(now_s, dt_s)
        if self._sent is not None:
            self._setpoint, self._setpoint_s, self._sent = self._sent, now_s, None
        if self._pending is not None:
            self._pursue(now_s)
        if self._gets_through(self.downlink_cut):
            self._seen, self._on_the_way = self._on_the_way, self._report(now_s)

    def _gets_through(self, cut: bool) -> bool:
        return not cut and (not self.loss or self._random.random() >= self.loss)

    def _pursue(self, now_s: float) -> None:
        request = self._pending
        if request is Request.TAKE_OFF and self.armed:
            if self.position[2] > self._vehicle.pad.height_m + TAKEOFF_HEIGHT_M - 0.5:
                self.mode, self._pending = Mode.EXTERNAL, None
                self._setpoint, self._setpoint_s = STILL, now_s
            return
        if not self._gets_through(self.uplink_cut or self.downlink_cut):
            self._attempts += 1
            if self._attempts > _ATTEMPTS:
                self._pending, self._failure = None, "no answer"
            return
        self.commands_received += 1
        if request is Request.TAKE_OFF:
            self.armed, self.mode, self._grounded_s = True, Mode.TAKEOFF, 0.0
            return
        self._pending = None
        if request is Request.KILL or (request is Request.DISARM and not self.airborne):
            self.armed = False
        elif request is Request.CONTROL:
            self.mode, self._setpoint, self._setpoint_s = Mode.EXTERNAL, STILL, now_s
        elif request is Request.LAND:
            self.mode = Mode.LAND

    def _run_failsafes(self, now_s: float) -> None:
        if self.mode in (Mode.LAND, Mode.MANUAL):
            return
        if self.gps_lost and now_s - self._fix_s > _DEAD_RECKONING_S:
            self.switch_mode(Mode.LAND)
        elif self.mode is Mode.RETURN:
            # Only here, so that the autopilot cannot cover for our own battery rules.
            if self.charge < _CRITICAL_CHARGE:
                self.switch_mode(Mode.LAND)
        elif self._vehicle.autopilot == "px4" and self.mode is Mode.EXTERNAL:
            if now_s - self._setpoint_s > self._coast_s:
                self._holding_until_s = now_s + _FAILSAFE_DELAY_S
                self.switch_mode(self._failsafe)
        elif now_s - self._vouched_s > _FAILSAFE_DELAY_S:
            self.switch_mode(self._failsafe)

    def _target(self, now_s: float) -> Vector:
        if self.mode is Mode.EXTERNAL:
            return self._setpoint if now_s - self._setpoint_s <= self._coast_s else STILL
        if self.mode is Mode.MANUAL:
            return self.stick
        x, y, z = self.position
        height_m = z - self._vehicle.pad.height_m
        if self.mode is Mode.TAKEOFF:
            return 0.0, 0.0, min(1.5, TAKEOFF_HEIGHT_M - height_m)
        if self.mode is Mode.HOLD or now_s < self._holding_until_s:
            return STILL
        sink = -1.5 if height_m > 10 else -0.7
        if self.mode is Mode.LAND:
            return (1.5 if self.gps_lost else 0.0), 0.0, sink
        dx, dy = self._pad[0] - x, self._pad[1] - y
        if math.hypot(dx, dy) < 3:
            self._home_s = min(self._home_s, now_s)
            return 0.5 * dx, 0.5 * dy, sink if now_s - self._home_s >= self._wait_s else 0.0
        if z < self._return_m - 1:
            return 0.0, 0.0, 2.0
        speed = _RETURN_M_S[self._vehicle.autopilot or "px4"]
        return (*capped((0.35 * dx, 0.35 * dy), speed), 0.5 * (self._return_m - z))

    def _advance(self, now_s: float, dt_s: float) -> None:
        if now_s - self._gps_s >= 1.0:
            self._gps_s = now_s
            self._gps_error = self._wander(self._gps_error, _GPS_ERROR_M)
        if self.armed:
            self.fly(self._target(now_s), dt_s)
        else:
            self.fall(dt_s)
        if not self.airborne:
            self._grounded_s += dt_s
            self.armed &= self._grounded_s < _GROUND_DISARM_S

    def _wander(self, value: Vector, spread: float) -> Vector:
        gauss, kick = self._random.gauss, 0.6 * spread
        return (
            0.8 * value[0] + gauss(0, kick),
            0.8 * value[1] + gauss(0, kick),
            0.8 * value[2] + gauss(0, kick / 2),
        )

    def _report(self, now_s: float) -> Telemetry:
        if not self.gps_lost:
            self._fix_s = now_s
        (x, y, z), error, offset = self.position, self._gps_error, self.gps_offset
        return Telemetry(
            heard_s=now_s,
            pose_s=now_s,
            position=(x + error[0] + offset[0], y + error[1] + offset[1], z + error[2]),
            velocity=self.velocity,
            position_ok=now_s - self._fix_s < _DEAD_RECKONING_S,
            gps_trouble="it has no 3D fix" if self.gps_lost else "",
            lean=Lean(now_s, *self.lean_m_s2, self.max_lean_m_s2),
            armed=self.armed,
            airborne=self.airborne,
            mode=self.mode,
            mode_name=self.mode.value,
            mode_asked=self._asked,
            battery=math.ceil(100 * self.charge) / 100,
            boots=self._boots,
            pending=self._pending,
            failure=self._failure,
        )

    def _with_link_state(self, seen: Telemetry) -> Telemetry:
        return replace(seen, mode_asked=self._asked, pending=self._pending, failure=self._failure)
