"""The journal of a flight's alarms. Each line is one alarm, whole, as it was after a change."""

from pathlib import Path

from hexpatrol.flight.alarms.alarm import Alarm
from hexpatrol.flight.records import Journal

ALARMS = "alarms"


class AlarmJournal(Journal):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, ALARMS)

    def add(self, alarm: Alarm, time_s: float) -> None:
        """`time_s` counts from the node's start, as that of a vehicle's decision does."""
        self.write(time_s=round(time_s, 2), **alarm.to_json())


def alarm_journals(folder: Path) -> list[Path]:
    """A vehicle may be called alarms too, but its journals have words after that."""
    return sorted(
        path
        for path in folder.glob(f"{ALARMS}*.jsonl")
        if path.stem == ALARMS or path.stem.removeprefix(f"{ALARMS}.").isdigit()
    )
