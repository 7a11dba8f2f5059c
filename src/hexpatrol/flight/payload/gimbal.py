"""A gimbal behind a manager of MAVLink's gimbal protocol, version 2."""

import math
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.link import GRAVITY_M_S2
from hexpatrol.flight.mavlink.codec import COMPONENT_ID
from hexpatrol.flight.mavlink.link import MavlinkLink
from hexpatrol.flight.payload.device import LONGEST_RETRY_S, Command, Device, Retries

TOLERANCE_DEG = 10.0
_ATTITUDE = mavlink.MAVLINK_MSG_ID_GIMBAL_DEVICE_ATTITUDE_STATUS
_AGAINST_HORIZON = mavlink.GIMBAL_MANAGER_FLAGS_ROLL_LOCK | mavlink.GIMBAL_MANAGER_FLAGS_PITCH_LOCK
_UNCHANGED, _RELEASE = -1, -3
_JOLT_S = 2.0
_LEVELLING_ATTEMPTS = 3


class Gimbal(Device):
    def __init__(self, link: MavlinkLink, information: Any) -> None:
        super().__init__(link, information.get_srcComponent())
        self._device_id = information.gimbal_device_id
        self._off_deg = math.nan  # from straight down
        self._down = self._in_control = False
        self._strayed_s = math.inf

    @property
    def points_down(self) -> bool:
        return self._down and not self.silent

    @property
    def fault(self) -> str:
        if not self._wanted or self.points_down:
            return ""
        if self.silent:
            return "does not report where it points"
        return f"points {self._off_deg:.0f}° from straight down"

    def read(self, message: Any) -> None:
        if message.get_msgId() != _ATTITUDE or not self._is_own(message):
            return
        w, x, y, z = message.q
        if not 0.5 < (norm := w * w + x * x + y * y + z * z) < 2:
            return
        self._note_report()
        self._off_deg = math.degrees(math.acos(max(-1, min(1, 2 * (x * z - w * y) / norm))))
        now_s = self.link.now_s
        if self._off_deg <= TOLERANCE_DEG + self._lean_deg():
            self._down, self._strayed_s = True, math.inf
        elif self._down and self._wanted:
            self._strayed_s = min(self._strayed_s, now_s)
            if now_s - self._strayed_s < _JOLT_S:
                self._ask_soon(_JOLT_S)
            else:  # somebody may have turned it to look at something
                self._down, self._retries = False, Retries(now_s + LONGEST_RETRY_S)
        else:
            self._down = False

    def commands(self, wanted: bool) -> list[Command]:
        """What is due to point it down or, when that is no longer `wanted`, to give it back."""
        if self._starts_anew(wanted) and wanted:
            self._down = False  # until it says so again
        if wanted and not self.points_down and self._retries.take(self.link.now_s):
            self._in_control = True
            # PX4 obeys only whoever is in control, and takes "myself" to mean itself.
            return [self._control(self.link.channel.own_id, COMPONENT_ID), self._pitch(-90)]
        if not wanted and self._in_control and self._retries.take(self.link.now_s):
            if self._down and self._retries.count <= _LEVELLING_ATTEMPTS:
                return [self._pitch(0)]  # a pilot needs the view ahead, and the lens clearance
            self._in_control = False
            return [self._control(_RELEASE, _RELEASE)]
        return self._ask(self._reporter, _ATTITUDE) if wanted or self._in_control else []

    @property
    def _reporter(self) -> int:
        """Ids up to 6 number the gimbals that have no MAVLink of their own."""
        return self._device_id if self._device_id > 6 else self.component

    def _is_own(self, report: Any) -> bool:
        if report.get_srcComponent() == self.component:
            return report.gimbal_device_id in (0, self._device_id)
        return bool(report.get_srcComponent() == self._reporter)

    def _lean_deg(self) -> float:
        """ArduCopter gives a servo mount's angles against the airframe, and does not say so."""
        lean = self.link.status.lean
        level_m_s2 = math.hypot(lean.east_m_s2, lean.north_m_s2) if lean else 0.0
        return math.degrees(math.atan2(level_m_s2, GRAVITY_M_S2))

    def _control(self, system_id: int, component: int) -> Command:
        parameters = system_id, component, _UNCHANGED, _UNCHANGED, 0, 0, self._device_id
        return Command(self.component, mavlink.MAV_CMD_DO_GIMBAL_MANAGER_CONFIGURE, parameters)

    def _pitch(self, pitch_deg: float) -> Command:
        self._ask_soon()
        parameters = pitch_deg, 0, math.nan, math.nan, _AGAINST_HORIZON, 0, self._device_id
        return Command(self.component, mavlink.MAV_CMD_DO_GIMBAL_MANAGER_PITCHYAW, parameters)
