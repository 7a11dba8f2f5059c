"""The `VehicleLink` of a MAVLink vehicle."""

import math
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.link import NEVER, STILL, Clock, Mode, Request, Telemetry, Vector
from hexpatrol.flight.mavlink.authority import Authority
from hexpatrol.flight.mavlink.channel import Channel
from hexpatrol.flight.mavlink.commands import pursue
from hexpatrol.flight.mavlink.profiles import Profile
from hexpatrol.flight.mavlink.status import Status
from hexpatrol.flight.mavlink.streams import THIN_SETPOINT_HZ, Streams
from hexpatrol.flight.mavlink.tasks import Job, T, Task

VELOCITY_AND_YAW = 2503  # SET_POSITION_TARGET_LOCAL_NED.type_mask
# Each for a fast link, and for a thin one.
_HEARTBEAT_S = 0.5, 1.0  # a fast one gets twice the usual rate, so that loss does not look dead
_OVERDUE_S = 0.5, 1.3  # only a heartbeat shows a takeover, and at 1 Hz four are easily lost
_PROMPT_S = 0.25, 0.5
_SETPOINT_S = 0.1, 1 / THIN_SETPOINT_HZ
_GONE_S = 2.5


class MavlinkLink:
    def __init__(
        self,
        channel: Channel,
        status: Status,
        clock: Clock,
        coast_s: float = 1.0,
        thin: bool | None = None,
    ) -> None:
        self.channel, self.status = channel, status
        self.authority, self.streams = Authority(status), Streams(channel, status, thin)
        self.now_s = clock()
        self.arrived: list[Any] = []  # in this poll, for tasks to read
        self._clock, self._coast_s = clock, coast_s
        self._jobs: list[Job[Any]] = []
        self._pending: tuple[Request, Job[None]] | None = None
        self._failure = ""
        self._vouching = self._mode_known = False
        self._message_s = self._heartbeat_s = self._setpoint_s = self._setpoint_due_s = NEVER
        self._prompted_s: dict[int, float] = {}

    @property
    def profile(self) -> Profile:
        return self.status.profile

    @property
    def thin(self) -> bool:
        return self.streams.thin

    @property
    def busy(self) -> bool:
        """A request is under way."""
        return self._pending is not None

    def poll(self) -> Telemetry:
        self.now_s, status = self._clock(), self.status
        self._mode_known = self.in_touch
        self.arrived = self.channel.receive(self.now_s)
        for message in self.arrived:
            self._read(message)
        self._keep_in_touch()
        if self._pending:
            self._pursue(*self._pending)
        for job in self._jobs:
            job.advance()
        self._jobs = [job for job in self._jobs if not job.done]
        self.channel.flush()
        return Telemetry(
            heard_s=status.heard_s,
            pose_s=status.pose_s,
            position=status.position,
            velocity=status.velocity,
            yaw=status.yaw,
            position_ok=status.estimator_ok,
            gps_trouble=status.gps_trouble,
            height_drift_m=status.altimeter.drift_m,
            geoid_m=status.geoid_m,
            lean=status.lean,
            in_touch=self.in_touch,
            lag_s=self.streams.lag_s,
            armed=status.armed,
            airborne=status.airborne,
            mode=status.mode,
            mode_name=status.mode_name,
            mode_asked=self.authority.asked,
            failsafe_s=status.failsafe_s,
            switched_s=self.authority.switched_s,
            reclaimable=self.reclaimable,
            overruled=self.authority.overruled,
            touched_down=status.touched_down,
            throttle_down=status.throttle_down,
            warnings=status.take_warnings(),
            battery=status.battery,
            boots=status.boots,
            pending=self._pending[0] if self._pending else None,
            failure=self._failure,
            conflict=self.conflict,
        )

    def request(self, request: Request) -> None:
        self._pending, self._failure = (request, Job(pursue(self, request))), ""
        self.authority.claim()

    def cancel(self) -> None:
        self._pending = None

    def send_velocity(self, velocity: Vector, yaw: float) -> None:
        taking_off = self._pending and self._pending[0] is Request.TAKE_OFF
        if self.authority.asked and self.status.mode is Mode.EXTERNAL and not taking_off:
            self._send_setpoint(velocity, yaw)

    def vouch(self, alive: bool) -> None:
        self._vouching = alive

    def close(self) -> None:
        self.channel.close()

    def start(self, task: Task[T]) -> Job[T]:
        """Advance `task` once in every poll from now on."""
        job = Job(task)
        self._jobs.append(job)
        return job

    def bridge(self, velocity: Vector = STILL) -> None:
        """Stream set-points while a request needs them."""
        if self.now_s - self._setpoint_s > 0.09:
            self._send_setpoint(velocity, self.status.yaw)

    def prompt(self, message_id: int, interval_s: float | None = None) -> None:
        """Ask for a message, unless we have only just done so."""
        waited_s = self.now_s - self._prompted_s.get(message_id, NEVER)
        if waited_s >= (interval_s or _PROMPT_S[self.thin]):
            self._prompted_s[message_id] = self.now_s
            self.channel.send_command(mavlink.MAV_CMD_REQUEST_MESSAGE, message_id)

    @property
    def in_touch(self) -> bool:
        """After a silence long enough to start its failsafe, only a heartbeat tells its mode."""
        silent_s = self.now_s - self._message_s
        return self._mode_known and silent_s <= max(0.45, self._coast_s - _SETPOINT_S[self.thin])

    @property
    def reclaimable(self) -> bool:
        status = self.status
        returning = status.mode is Mode.RETURN and status.failsafe
        flying = status.landed_state == mavlink.MAV_LANDED_STATE_IN_AIR
        return self.profile.setpoints_end_failsafe and returning and flying

    @property
    def conflict(self) -> str:
        if self.status.is_two_vehicles(self.now_s):
            return f"a second vehicle has system id {self.channel.system_id}"
        return self.channel.conflict(self.now_s)

    @property
    def _muted(self) -> bool:
        """We cannot tell who would obey, or how. Silence hands over to the onboard failsafe."""
        return self.status.is_two_vehicles(self.now_s) or bool(self.status.wrong_type)

    def _read(self, message: Any) -> None:
        status, message_id, boots = self.status, message.get_msgId(), self.status.boots
        back = message_id == 0 and self.now_s - self._message_s > _GONE_S and not status.armed
        self._message_s = self.now_s
        status.read(message, self.now_s)
        if back or status.boots != boots:
            self.streams.restart()
        self.streams.count(message)
        if status.boots != boots:
            self._drop(self.conflict or "the autopilot restarted")
        lost = ""
        if message_id == mavlink.MAVLINK_MSG_ID_HEARTBEAT:
            self._mode_known = True
            lost = self.authority.hear_heartbeat(self.now_s)
        elif message_id == mavlink.MAVLINK_MSG_ID_RC_CHANNELS:
            lost = self.authority.hear_switch(self.now_s)
        if lost and not (self._pending and self._pending[0] is Request.KILL):
            self._drop(lost)

    def _drop(self, reason: str) -> None:
        if self._pending:
            self._failure, self._pending = f"{self._pending[0].value}: {reason}", None

    def _pursue(self, request: Request, job: Job[None]) -> None:
        if self._muted or (self.conflict and request is Request.TAKE_OFF):
            self._drop(self.status.wrong_type or self.conflict)
            return
        job.advance()
        if job.error:
            self._drop(str(job.error))
        elif job.done:
            self._pending = None

    def _keep_in_touch(self) -> None:
        now_s, status = self.now_s, self.status
        # On the ground a heartbeat hides nothing, and ArduCopter will not arm without it.
        grounded = not status.armed and now_s - status.heard_s < 2
        due = now_s - self._heartbeat_s >= _HEARTBEAT_S[self.thin] - 1e-3
        if due and (self._vouching or grounded) and not self._muted:
            self._heartbeat_s = now_s
            self.channel.send_heartbeat()
        overdue = now_s - status.heard_s > (_OVERDUE_S[self.thin] if status.armed else 1.3)
        if (overdue or (status.armed and not self.in_touch)) and now_s - self._message_s < 5:
            self.prompt(mavlink.MAVLINK_MSG_ID_HEARTBEAT)
        if status.rests_in_landing(now_s):
            self.prompt(mavlink.MAVLINK_MSG_ID_VFR_HUD, 1.0)
        self.streams.keep(now_s)

    def _send_setpoint(self, velocity: Vector, yaw: float) -> None:
        # PX4 leaves its failsafe when set-points return, so blind ones could undo a landing.
        blind = self.profile.setpoints_end_failsafe and not self.in_touch
        early = self.thin and self.now_s < self._setpoint_due_s - 1e-3
        if blind or early or self._muted or not all(map(math.isfinite, (*velocity, yaw))):
            return
        if self.now_s - self._message_s > max(0.4, self._coast_s / 2):
            velocity = STILL  # it may be the last that it gets
        frame, self._setpoint_s = self.status.frame, self.now_s
        if self.thin:
            period_s = 1 / THIN_SETPOINT_HZ
            self._setpoint_due_s = max(self._setpoint_due_s + period_s, self.now_s + period_s / 2)
        self.channel.send(
            mavlink.MAVLink_set_position_target_local_ned_message(
                int(self.now_s * 1000) % 2**32,
                *self.channel.target,
                mavlink.MAV_FRAME_LOCAL_NED,
                VELOCITY_AND_YAW,
                *STILL,
                *frame.to_ned(velocity),
                *STILL,
                frame.swap_yaw(yaw),
                0.0,
            )
        )
