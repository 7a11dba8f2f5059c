"""Times as people type them."""

import re
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from typing import NamedTuple

from hexpatrol.errors import UserError

_MOMENT = re.compile(
    r"(?:(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)(?:[T_ ,]+|$))?"
    r"(?:(?P<hour>\d\d?)(?:[:.h](?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?|(?= ?[ap]))"
    r" ?(?:(?P<half>[ap])\.?m\.?)?)?"
    r" ?(?P<utc>Z|UTC|GMT)?(?:(?P<sign>[-+])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?)?",
    re.IGNORECASE,
)


class Moment(NamedTuple):
    day: date | None
    clock: time | None
    zone: tzinfo | None  # None for this computer's

    def seconds(self, first_s: float, last_s: float, zone: tzinfo | None, whole_day: time) -> float:
        """Since 1970. The arguments stand for what it lacks: its day is that nearest the span."""
        clock, zone = self.clock or whole_day, self.zone or zone
        if self.day:
            return datetime.combine(self.day, clock, zone).timestamp()
        first_day = datetime.fromtimestamp(first_s, zone).date()
        times_s = [
            datetime.combine(first_day + timedelta(days), clock, zone).timestamp()
            for days in range(-1, 3)
        ]
        if sum(first_s <= time_s <= last_s for time_s in times_s) > 1:
            raise UserError(f"the records span several days: give a date with {clock}")
        return min(times_s, key=lambda time_s: max(first_s - time_s, time_s - last_s))


def read_moment(flag: str, text: str) -> Moment:
    match = _MOMENT.fullmatch(" ".join(text.replace("\N{MINUS SIGN}", "-").split()))
    try:
        if not (match and (match["year"] or match["hour"])):
            raise ValueError
        day = date(*map(int, match.group("year", "month", "day"))) if match["year"] else None
        if day and not 1971 <= day.year < 3000:
            raise ValueError
        return Moment(day, _clock(match) if match["hour"] else None, _zone(match))
    except ValueError:
        raise UserError(
            f"{flag}: cannot read {text!r} as a time. Write 14:30, 2:30pm or '2027-01-31 14:30', "
            "in this computer's time or followed by UTC or an offset such as +02:00."
        ) from None


def _clock(match: re.Match[str]) -> time:
    hour = int(match["hour"])
    if match["half"]:
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + 12 * (match["half"].lower() == "p")
    second, share = divmod(float((match["second"] or "0").replace(",", ".")), 1)
    return time(hour, int(match["minute"] or 0), int(second), int(share * 1e6))


def _zone(match: re.Match[str]) -> tzinfo | None:
    if not match["sign"]:
        return timezone.utc if match["utc"] else None
    offset = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
    return timezone(-offset if match["sign"] == "-" else offset)
