"""The `VehicleLink` of a MAVLink vehicle."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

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
from hexpatrol.flight.mavlink.channel import Channel
from hexpatrol.flight.mavlink.status import Status
from hexpatrol.flight.mavlink.tasks import Job, LinkError, T, Task

HEARTBEAT_INTERVAL_S = 0.5  # twice the usual rate, so that a lossy link does not look dead
RATE_WINDOW_S = 2.0
RETRY_S = 0.5
FRESH_S = 0.15  # the age of a heartbeat on which a command may be sent
IN_FLIGHT_S = 3.0  # how long after a mode command its effect still counts as ours
GIVE_UP_S = 15.0
CLIMB_M_S = 1.5
FORCE = 21196
VELOCITY_AND_YAW = 2503  # SET_POSITION_TARGET_LOCAL_NED.type_mask
# Message id: rate. Status, time, GPS, position, landed state. The profile adds the estimator's.
RATES_HZ = {1: 2, 2: 1, 24: 2, 33: 10, 245: 2}
_ARM_DISARM = mavlink.MAV_CMD_COMPONENT_ARM_DISARM


class MavlinkLink:
    def __init__(self, channel: Channel, status: Status, clock: Clock, may_return: bool) -> None:
        """`may_return` is false where the autopilot's straight return could leave the airspace."""
        self.channel, self.status, self.profile = channel, status, status.profile
        self.may_return = may_return
        self.thin = False  # a telemetry radio
        self.now_s = clock()
        self.arrived: list[Any] = []  # in this poll, for tasks to read
        self._clock = clock
        self._jobs: list[Job[Any]] = []
        self._pending: tuple[Request, Job[None]] | None = None
        self._failure = ""
        self._mode_asked = True
        self._modes_sent_s: dict[Mode, float] = {}
        self._vouching = False
        self._heartbeat_s = self._setpoint_s = self._prompt_s = self._rates_s = NEVER
        self._counts: Counter[int] = Counter()

    def poll(self) -> Telemetry:
        self.now_s, status = self._clock(), self.status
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
            position_ok=status.has_fix and status.estimator_ok,
            armed=status.armed,
            airborne=status.airborne,
            mode=status.mode,
            mode_name=status.mode_name,
            mode_asked=self._mode_asked,
            battery=status.battery,
            boots=status.boots,
            pending=self._pending[0] if self._pending else None,
            failure=self._failure,
            conflict=self.conflict,
        )

    def request(self, request: Request) -> None:
        tasks: dict[Request, Callable[[], Task[None]]] = {
            Request.TAKE_OFF: self._take_off,
            Request.CONTROL: self._take_control,
            Request.RETURN: lambda: self._enter(Mode.RETURN if self.may_return else Mode.LAND),
            Request.LAND: lambda: self._enter(Mode.LAND),
            Request.DISARM: lambda: self._disarm(0),
            Request.KILL: lambda: self._disarm(FORCE),
        }
        self._pending = request, Job(tasks[request]())
        self._failure, self._mode_asked = "", True

    def cancel(self) -> None:
        self._pending = None

    def send_velocity(self, velocity: Vector, yaw: float) -> None:
        # PX4 leaves its failsafe as soon as set-points return, so they too count as taking over.
        if self._mode_asked and not (self._pending and self._pending[0] is Request.TAKE_OFF):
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
        status = self.status
        before, was_armed, boots = status.heartbeat, status.armed, status.boots
        if message.get_msgId() == 0 and self.now_s - status.heard_s > RATE_WINDOW_S + 0.5:
            self._rates_s = NEVER  # it is new, or back from a reboot: ask at once
        status.read(message, self.now_s)
        self._counts[message.get_msgId()] += 1
        if status.boots != boots:
            self._drop(self.conflict or "the autopilot restarted")
        if before is None or before.custom_mode == status.heartbeat.custom_mode:
            return
        ours = self.now_s - self._modes_sent_s.pop(status.mode, NEVER) < IN_FLIGHT_S
        # On disarming, PX4 goes back to an earlier mode by itself.
        if not ours and (status.armed or (self._pending and not was_armed)):
            self._mode_asked = False
            self._modes_sent_s.clear()
            if not (self._pending and self._pending[0] is Request.KILL):
                self._drop(f"the mode changed to {status.mode_name}")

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
        due = now_s - self._heartbeat_s >= HEARTBEAT_INTERVAL_S - 1e-3
        if due and (self._vouching or grounded) and not self._muted:
            self._heartbeat_s = now_s
            self.channel.send_heartbeat()
        # Only a heartbeat shows a pilot taking over, and at 1 Hz four in a row are easily lost.
        overdue = now_s - status.heard_s > (0.5 if status.armed else 1.2)
        if overdue and now_s - max(status.heard_s, status.pose_s) < 5:
            self._prompt_heartbeat()
        # A reboot or a ground station on the same link resets the rates, so they are measured.
        if now_s - self._rates_s >= RATE_WINDOW_S:
            self._ask_for_rates()

    def _ask_for_rates(self) -> None:
        for message_id, rate_hz in {**RATES_HZ, self.profile.estimator_message: 2}.items():
            if self._counts[message_id] < rate_hz * RATE_WINDOW_S * 0.55:
                self.channel.send_command(
                    mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, message_id, 1e6 / rate_hz
                )
        self._counts.clear()
        self._rates_s = self.now_s

    def _prompt_heartbeat(self) -> None:
        if self.now_s - self._prompt_s >= 0.25:
            self._prompt_s = self.now_s
            self.channel.send_command(mavlink.MAV_CMD_REQUEST_MESSAGE, 0)

    def _send_setpoint(self, velocity: Vector, yaw: float) -> None:
        if self._muted or not all(map(math.isfinite, (*velocity, yaw))):
            return
        frame = self.status.frame
        self._setpoint_s = self.now_s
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

    def _bridge(self, velocity: Vector = STILL) -> None:
        """Stream set-points while a request needs them, but never to a vehicle we cannot hear."""
        if self.now_s - self._setpoint_s > 0.09 and self.now_s - self.status.pose_s < 1:
            self._send_setpoint(velocity, self.status.yaw)

    def _insist(
        self,
        reached: Callable[[], bool],
        command: tuple[float, ...],
        meanwhile: Callable[[bool], None] = lambda sent: None,
        blind: bool = False,
    ) -> Task[None]:
        """Repeat `command` until telemetry shows its effect. An acknowledgement proves nothing.

        Unless `blind`, each attempt waits for a fresh heartbeat, so that it cannot undo a takeover
        of which we have yet to hear. A blind command goes out whatever old telemetry says.
        """
        began_s, sent_s, attempts, answer = self.now_s, NEVER, 0, "no answer"
        while not reached() or (blind and not attempts):
            for message in self.arrived:
                if message.get_msgId() == 77 and message.command == command[0]:
                    answer = f"refused (result {message.result})" if message.result else "no effect"
            if self.now_s - began_s > GIVE_UP_S:
                said = self.status.text_s >= began_s
                raise LinkError(f"{answer}: {self.status.text}" if said else answer)
            due = self.now_s - sent_s >= RETRY_S
            sends = due and (blind or self.now_s - self.status.heard_s <= FRESH_S)
            if sends:
                self.channel.send_command(int(command[0]), *command[1:], attempt=attempts)
                sent_s, attempts = self.now_s, attempts + 1
            elif due:
                self._prompt_heartbeat()
            meanwhile(sends)
            yield

    def _enter(self, mode: Mode) -> Task[None]:
        def meanwhile(sent: bool) -> None:
            streams = Mode.EXTERNAL in (mode, self.status.mode)
            if streams and self.profile.climbs_on_setpoints:
                self._bridge()
            if sent or (streams and mode is Mode.EXTERNAL):
                self._modes_sent_s[mode] = self.now_s

        command = mavlink.MAV_CMD_DO_SET_MODE, 1, *self.profile.mode_commands[mode]
        return self._insist(lambda: self.status.mode is mode, command, meanwhile)

    def _take_control(self) -> Task[None]:
        if not self.status.armed:
            raise LinkError("the vehicle is not armed")
        yield from self._enter(Mode.EXTERNAL)

    def _disarm(self, force: int) -> Task[None]:
        command = _ARM_DISARM, 0, force
        return self._insist(lambda: not self.status.armed, command, blind=bool(force))

    def _take_off(self) -> Task[None]:
        """PX4 climbs in Offboard, where our death starts a failsafe. In Takeoff it would hover."""
        status, streams = self.status, self.profile.climbs_on_setpoints
        if status.airborne:
            raise LinkError("the vehicle is already flying")
        if not (status.has_fix and status.estimator_ok and self.now_s - status.pose_s < 1):
            raise LinkError("the vehicle has no position")
        top_m = status.position[2] + TAKEOFF_HEIGHT_M
        yield from self._enter(Mode.EXTERNAL)
        yield from self._insist(
            lambda: status.armed, (_ARM_DISARM, 1), lambda _: self._bridge() if streams else None
        )
        if not streams:
            command = mavlink.MAV_CMD_NAV_TAKEOFF, *[0.0] * 6, TAKEOFF_HEIGHT_M
            yield from self._insist(lambda: status.airborne or not status.armed, command)
        began_s = self.now_s
        # The height at which it armed may have drifted from the one that we saw.
        while status.position[2] < top_m - 1 or not status.airborne:
            if not status.armed or self.now_s - began_s > GIVE_UP_S:
                raise LinkError("it did not climb" if status.armed else "it disarmed")
            if streams:
                self._bridge((0.0, 0.0, CLIMB_M_S))
            yield
