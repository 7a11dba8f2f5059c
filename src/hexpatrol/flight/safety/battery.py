"""How long a battery will last, and what that leaves after the way home."""

from collections import deque
from typing import NamedTuple

from hexpatrol.flight.fleet import Airframe, Limits

_TRIP_MARGIN = 1.2  # for gusts, detours and the extra power of flying into the wind
_LAST_CHARGE = 0.04  # below this a gauge cannot be believed
_SAMPLE_DROP = 0.019  # two steps of a gauge that reads whole percents
_SAMPLE_S = 5.0


class Reserve(NamedTuple):
    slack_s: float  # until it must leave, to land with the reserve
    urgent: bool  # half the reserve is gone too: wait for nothing that is only a guess
    stranded: bool  # it would not reach the pad


class Battery:
    """Follows the charge. Without a gauge, it counts flying time against the endurance."""

    def __init__(self, airframe: Airframe, limits: Limits) -> None:
        self._rated_drain = 1 / airframe.endurance_s
        self._landing_charge = limits.landing_battery
        self.charge = 1.0
        self._drains: deque[float] = deque(maxlen=3)
        self._sample: tuple[float, float] | None = None
        self._updated_s: float | None = None

    def replace(self) -> None:
        """An operator vouches for a fresh battery. A gauge overrules that at its next reading."""
        self.charge = 1.0

    def update(self, gauge: float | None, flying: bool, now_s: float) -> None:
        if gauge is not None:
            self.charge = gauge
        elif flying and self._updated_s is not None:
            self.charge = max(0.0, self.charge - self.drain * (now_s - self._updated_s))
        self._updated_s = now_s
        if not flying:
            self._drains.clear()
            self._sample = None
        elif self._sample is None:
            self._sample = (now_s, self.charge)
        else:
            elapsed_s, drop = now_s - self._sample[0], self._sample[1] - self.charge
            if drop >= _SAMPLE_DROP and elapsed_s >= _SAMPLE_S:
                self._drains.append(drop / elapsed_s)
                self._sample = (now_s, self.charge)

    @property
    def drain(self) -> float:
        """Charge a second. Only a fall that lasts counts: voltage also drops once under load."""
        if len(self._drains) < 3:
            return self._rated_drain
        return max(self._rated_drain, min(self._drains))

    def reserve(self, home_s: float) -> Reserve:
        """`home_s` is the time from here to touch-down on the pad."""
        drain = self.drain
        at_touchdown = self.charge - drain * home_s
        return Reserve(
            slack_s=(self.charge - self._landing_charge) / drain - _TRIP_MARGIN * home_s,
            urgent=at_touchdown < max(self._landing_charge / 2, 1.5 * _LAST_CHARGE),
            stranded=at_touchdown < _LAST_CHARGE,
        )
