"""What a gimbal and a camera have in common: both are told seldom, and judged by their reports."""

from typing import NamedTuple

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.link import NEVER
from hexpatrol.flight.mavlink.link import MavlinkLink

LONGEST_RETRY_S = 30.0
_FIRST_RETRY_S = 3.0
_REPORT_S = 1.0, 15.0  # on a fast link, and on a thin one
_EFFECT_S = 1.5  # from a command to the question whether it worked
_ASK_AGAIN_S, _QUICK_ASKS = 1.0, 10
_BREAK_S = 2.0
_OLDER_REQUESTS = {
    mavlink.MAVLINK_MSG_ID_CAMERA_INFORMATION: mavlink.MAV_CMD_REQUEST_CAMERA_INFORMATION,
    mavlink.MAVLINK_MSG_ID_CAMERA_CAPTURE_STATUS: mavlink.MAV_CMD_REQUEST_CAMERA_CAPTURE_STATUS,
}


class Command(NamedTuple):
    component: int
    command: int
    parameters: tuple[float, ...] = ()


def request(component: int, message_id: int, attempt: int = 0) -> Command:
    """Older cameras know only a command for each message, so every second attempt uses that."""
    if attempt % 2 and message_id in _OLDER_REQUESTS:
        return Command(component, _OLDER_REQUESTS[message_id], (1,))
    return Command(component, mavlink.MAV_CMD_REQUEST_MESSAGE, (message_id,))


class Retries:
    """Ever further apart, so that what never works costs the link next to nothing."""

    def __init__(self, first_s: float = NEVER, longest_s: float = LONGEST_RETRY_S) -> None:
        self.count, self._due_s, self._longest_s = 0, first_s, longest_s

    def take(self, now_s: float) -> bool:
        """Says whether an attempt is due, and counts it if so."""
        if now_s < self._due_s:
            return False
        self._due_s = now_s + min(self._longest_s, _FIRST_RETRY_S * 2 ** min(self.count, 8))
        self.count += 1
        return True


class Device:
    def __init__(self, link: MavlinkLink, component: int) -> None:
        self.link, self.component = link, component
        self.reported_s = NEVER
        self._retries = Retries()
        self._wanted, self._tended_s = False, NEVER
        self._ask_s, self._unanswered, self._attempts = NEVER, 0, -1

    @property
    def silent(self) -> bool:
        """Its last report is too old to go by."""
        limit_s = _REPORT_S[self.link.thin] + _QUICK_ASKS * _ASK_AGAIN_S
        return self.link.now_s - self.reported_s > limit_s

    def _starts_anew(self, wanted: bool) -> bool:
        """Whether the wish has changed, or we are back from a silence, as under a pilot."""
        anew = wanted != self._wanted or self.link.now_s - self._tended_s > _BREAK_S
        self._wanted, self._tended_s = wanted, self.link.now_s
        if anew:
            self._retries = Retries()
            self._ask_soon(0)
        return anew

    def _note_report(self) -> None:
        self.reported_s, self._unanswered = self.link.now_s, 0
        self._ask_s = self.reported_s + _REPORT_S[self.link.thin]

    def _ask_soon(self, after_s: float = _EFFECT_S) -> None:
        self._ask_s = min(self._ask_s, self.link.now_s + after_s)

    def _ask(self, component: int, message_id: int) -> list[Command]:
        """Nothing is asked of one that streams its reports."""
        if self.link.now_s < self._ask_s:
            return []
        self._unanswered += 1
        # It keeps to the form of request that is answered, unless that long is not.
        self._attempts += self.reported_s == NEVER or self._unanswered > _QUICK_ASKS
        quick = self._unanswered < _QUICK_ASKS
        self._ask_s = self.link.now_s + (_ASK_AGAIN_S if quick else _REPORT_S[self.link.thin])
        return [request(component, message_id, self._attempts)]
