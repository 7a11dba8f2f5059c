"""A flight's summary in a client's words."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from hexpatrol.experiments import wording

CAUSES = {
    "launch": "The drones were still taking off",
    "alarm": "{} went to an alarm",
    "battery": "{} left for a new battery, and no spare was there in time",
    "order": "The operator took {} off the patrol",
    "pilot": "A pilot or an onboard failsafe took over {}",
    "wind": "The wind was too strong for {}",
    "fault": "{} had a fault",
    "silence": "{} fell silent",
    "slow_lap": "With every drone on patrol, a round took longer than the limit",
    "no_record": "There is no record of this time",
    "unknown": "The cause is not on record",
}
_REFUSALS = {"bad_place": "the place is unknown, or no drone may fly near it"}
_DRONES_NAMED = 4
_WORST_FIRST = "Fail", "Pass in part", "No verdict", "Pass"
Row = Mapping[str, Any]


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes:02} min"
    return f"{minutes} min {rest:02} s" if minutes else f"{rest} s"


def wind(towards_m_s: tuple[float, float]) -> str:
    east, north = towards_m_s
    return wording.wind(math.hypot(east, north), math.degrees(math.atan2(-east, -north)))


def zone_verdict(zone: Row) -> tuple[str, str]:
    """In a word, and what there is to add."""
    hidden = f"{wording.percent(zone['unseeable_share'])} of it cannot be seen from any safe place"
    if not zone["limit_s"]:
        return "No verdict", "it has no limit"
    return {
        "late": ("Fail", f"late, and {hidden}" if zone["unseeable_share"] else "late"),
        "unseeable": ("Fail", hidden),
        "partly_unseeable": ("Pass in part", hidden),
        "untested": ("No verdict", "the patrol was no longer than its limit"),
        "kept": ("Pass", ""),
    }[zone["outcome"]]


def shift_verdict(summary: Row) -> tuple[str, str]:
    """The worst of the zones' verdicts, and a sentence that says why."""
    limited = [zone for zone in summary.get("zones", ()) if zone["limit_s"]]
    verdicts = [zone_verdict(zone)[0] for zone in limited]
    if not limited:
        return "No verdict", "No limit was set for how long the ground may go unseen."
    for verdict, words in (
        ("Fail", "not seen in time"),
        ("No verdict", "not put to the test, since the patrol was too short"),
        ("Pass in part", "partly out of sight, and the rest was seen in time"),
    ):
        if count := verdicts.count(verdict):
            some = f"{count} of the {len(limited)} zones" if len(limited) > 1 else "The zone"
            return verdict, f"{some} with a limit {'were' if count > 1 else 'was'} {words}."
    return "Pass", "All the ground with a limit was seen in time, throughout."


def worst_first(zones: Iterable[Row]) -> list[Row]:
    return sorted(zones, key=lambda zone: _WORST_FIRST.index(zone_verdict(zone)[0]))


def longest_first(lapses: Iterable[Row]) -> list[Row]:
    return sorted(lapses, key=lambda lapse: lapse["from_s"] - lapse["to_s"])


def causes(lapse: Row) -> str:
    drones: dict[str, list[str]] = {}
    for each in lapse["causes"]:
        drones.setdefault(each["cause"], []).append(each["drone"] or "")
    return " ".join(f"{CAUSES[cause].format(_listed(names))}." for cause, names in drones.items())


def _listed(names: list[str]) -> str:
    if len(names) > _DRONES_NAMED:
        return f"{len(names)} drones"
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def alarm_outcome(alarm: Row) -> str:
    watched = f"atched for {duration(alarm['watched_s'])}"
    answered = alarm["response_s"] is not None
    words = {
        "watched": f"W{watched}",
        "dismissed": f"W{watched}, and dismissed" if answered else "Dismissed before a drone came",
        "cut_short": f"W{watched}, and cut short: {alarm['reason']}",
        "unanswered": f"Not answered: {alarm['reason']}",
        "refused": f"Refused: {_REFUSALS.get(alarm['code'], alarm['reason'])}",
    }.get(alarm["stage"], "Its end is not on record")
    if answered and alarm["in_view"] is False:
        words += ", from the nearest safe place, where the camera did not see the spot"
    repeats = f" It was raised {alarm['repeats'] + 1:,} times." * bool(alarm["repeats"])
    return f"{words.rstrip('.')}.{repeats}"


def is_missed(alarm: Row) -> bool:
    """No drone came, though it was taken on and nobody called it off."""
    return alarm["response_s"] is None and alarm["stage"] not in ("dismissed", "refused")


def missed_first(alarms: Iterable[Row]) -> list[Row]:
    return sorted(alarms, key=is_missed, reverse=True)


def missed_alarms(summary: Row) -> int:
    return sum(map(is_missed, summary.get("alarms", ())))


def alarm_lines(summary: Row) -> list[str]:
    return [
        f"Alarm {alarm['alarm']} at {alarm['place']}: "
        + (
            ""
            if alarm["response_s"] is None
            else f"a drone was there after {alarm['response_s']:.0f} s. "
        )
        + alarm_outcome(alarm)
        for alarm in summary.get("alarms", ())
    ]
