"""Who chose the vehicle's mode: we, or a pilot or a failsafe."""

from hexpatrol.flight.link import NEVER, Mode
from hexpatrol.flight.mavlink.status import Status

_IN_FLIGHT_S = 3.0  # how long after a mode command its effect still counts as ours
_DEBOUNCE_S = 1.0  # for a moved switch to show in the heartbeat
_SWITCH_STEP_US = 60
_DISARMING_S = 2.0


class Authority:
    def __init__(self, status: Status) -> None:
        self._status = status
        self.asked = True  # every change of mode since our last request was ours
        self.overruled = False
        self._sent_s: dict[Mode, float] = {}
        self._latest: tuple[Mode | None, float] = None, NEVER  # our last command
        self._lost_s = self._armed_s = self.switched_s = NEVER
        self._was_armed = False
        self._custom_mode: int | None = None
        self._switch_us: int | None = None

    def claim(self) -> None:
        self.asked, self.overruled, self._latest = True, False, (None, NEVER)

    def expect(self, mode: Mode, now_s: float, *, commanded: bool) -> None:
        self._sent_s[mode] = now_s
        if commanded:
            self._latest = mode, now_s

    def awaits_other_than(self, mode: Mode, now_s: float) -> bool:
        """Whether an earlier command of ours may yet change the mode that we see."""
        return any(
            other is not mode and now_s - sent_s < _IN_FLIGHT_S
            for other, sent_s in self._sent_s.items()
        )

    def pilot_may_be_switching(self, now_s: float) -> bool:
        return now_s - self.switched_s < _DEBOUNCE_S

    def hear_heartbeat(self, now_s: float) -> str:
        """Says what ended our authority, if this heartbeat did."""
        status, before = self._status, self._custom_mode
        self._custom_mode = status.heartbeat.custom_mode
        if status.armed or self._was_armed:
            self._armed_s = now_s
        self._was_armed = status.armed
        changed = before not in (None, self._custom_mode)
        mode, sent_s = self._latest
        raced = not self.asked and status.armed and self._lost_s - sent_s < _IN_FLIGHT_S
        if raced and status.mode is mode and _DEBOUNCE_S <= now_s - self._lost_s < 2 * _IN_FLIGHT_S:
            self.overruled = True
        if not changed:
            return ""
        if now_s - self._sent_s.pop(status.mode, NEVER) < _IN_FLIGHT_S:
            self.asked |= not status.armed
            return ""
        if not status.armed and now_s - self._armed_s < _DISARMING_S:
            return ""  # on disarming, PX4 goes back to an earlier mode by itself
        self.overruled &= status.mode is mode
        if self.asked and status.mode is not Mode.MANUAL and status.failsafe:
            self._latest = None, NEVER  # it was no pilot, so there is none to overrule
        return self._lose(f"the mode changed to {status.mode_name}", now_s)

    def hear_switch(self, now_s: float) -> str:
        """A takeover that our command undid at once never shows in a heartbeat, but does here."""
        switch_us, before = self._status.stick_us(self._status.mode_channel), self._switch_us
        self._switch_us = switch_us
        if switch_us is None or before is None or abs(switch_us - before) < _SWITCH_STEP_US:
            return ""
        self.switched_s = now_s
        if self._status.armed and now_s - self._latest[1] < _IN_FLIGHT_S:
            return self._lose("the pilot moved the mode switch", now_s)
        return ""

    def _lose(self, cause: str, now_s: float) -> str:
        if self.asked:
            self.asked, self._lost_s = False, now_s
        self._sent_s.clear()
        return cause
