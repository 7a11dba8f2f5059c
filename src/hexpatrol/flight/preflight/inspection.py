"""The checks themselves. They run inside the link's polls, and change no setting on board."""

import math
from dataclasses import dataclass, field

from hexpatrol.flight.mavlink.commands import ask_why_not, pause, stand_idle
from hexpatrol.flight.mavlink.link import MavlinkLink
from hexpatrol.flight.mavlink.missions import FENCE, RALLY, Item, download, same_fence, upload_fence
from hexpatrol.flight.mavlink.parameters import read_parameters
from hexpatrol.flight.mavlink.tasks import Job, LinkError, Task
from hexpatrol.flight.preflight import health
from hexpatrol.flight.preflight.requirements import Requirements
from hexpatrol.flight.preflight.rules import Audit, Unsafe

HOME_POSITION = 242
HEARTBEAT_WAIT_S = 8.0
WATCH_S = 2.0
WATCHES = 8
_HOME_WAIT_S = 8.0
_HOME_TOLERANCE_M = 4.5  # the onboard fence is at least this far from any pad


@dataclass
class Report:
    problems: list[str] = field(default_factory=list)
    unsafe: list[Unsafe] = field(default_factory=list)
    other_fence: list[Item] | None = None  # what is on board, when that is not ours
    may_change: bool = False  # it is who it should be, alone with its id, and disarmed

    @property
    def reasons(self) -> list[str]:
        """Empty for a go."""
        return [*self.problems, *map(str, self.unsafe)]


class Inspector:
    """The `Preflight` of a MAVLink vehicle."""

    def __init__(self, link: MavlinkLink, needs: Requirements) -> None:
        self.link, self.needs = link, needs
        self._job: Job[Report] | None = None

    def begin(self) -> None:
        if self._job:
            self._job.cancel()
        self._job = self.link.start(self.inspect())

    def verdict(self) -> list[str] | None:
        return self._job.result().reasons if self._job and self._job.done else None

    def inspect(self) -> Task[Report]:
        link, report = self.link, Report()
        if problem := (yield from identify(link)):
            return Report([problem])
        boots = link.status.boots
        try:
            if not link.conflict:
                yield from stand_idle(link)
            fence = yield from self._read_fence(report)
            yield from self._read_parameters(report)
            yield from self._watch(report)
            if link.profile.drops_fence_without_home and not report.reasons:
                yield from self._prove_fence(fence, report)
        except LinkError as error:
            report.problems.append(_unanswered(link, error))
            report.problems += health.lasting_problems(link, self.needs)
            return report
        if link.status.boots != boots:
            report.problems.append("it restarted during the checks")
        report.may_change = not (link.status.armed or link.conflict)
        return report

    def _read_parameters(self, report: Report) -> Task[None]:
        wanted = Audit(self.needs, {})
        found = yield from read_parameters(self.link, wanted.missing + wanted.optional)
        audit = Audit(self.needs, found)
        report.unsafe, status = audit.unsafe, self.link.status
        status.max_lean_rad = audit.max_lean_rad or status.max_lean_rad
        status.mode_channel, status.throttle_channel = audit.mode_channel, audit.throttle_channel
        if audit.missing:
            names = ", ".join(" or ".join(group) for group in audit.missing)
            report.problems.append(f"could not read {names}")

    def _read_fence(self, report: Report) -> Task[list[Item]]:
        items = yield from download(self.link, FENCE)
        if not any(same_fence(items, ours) for ours in self.needs.fences):
            report.other_fence = items
            state = "is not this site's" if items else "is missing"
            report.problems.append(f"its onboard fence {state}: hexpatrol preflight uploads it")
        if rally_points := (yield from download(self.link, RALLY)):
            report.problems.append(
                f"it holds {len(rally_points)} rally points, which can draw its return away from "
                "its pad: clear them"
            )
        return items

    def _prove_fence(self, fence: list[Item], report: Report) -> Task[None]:
        """PX4 drops the shapes that its home breaks when it loads them, so it loads them again."""
        link, status = self.link, self.link.status
        began_s, off_m = link.now_s, math.inf
        while off_m > _HOME_TOLERANCE_M:
            if link.now_s - began_s > _HOME_WAIT_S:
                found = f"is {off_m:,.0f} m from its pad" if off_m < math.inf else "is not set"
                report.problems.append(f"its home position {found}: restart it on its pad")
                return
            link.prompt(HOME_POSITION, 1.0)
            yield
            for home in (each for each in link.arrived if each.get_msgId() == HOME_POSITION):
                off_m = math.dist(
                    status.frame.to_map(home.latitude, home.longitude), self.needs.pad
                )
        if not status.armed:
            yield from upload_fence(link, fence)

    def _watch(self, report: Report) -> Task[None]:
        link = self.link
        for _ in range(WATCHES):
            yield from pause(link, WATCH_S)
            passing = list(health.passing_problems(link, self.needs))
            own = list(health.own_checks(link.status))
            # The autopilot's own objections will not pass while their causes stand.
            if not passing and (report.reasons or (link.status.may_arm and not own)):
                break
        if not (link.status.may_arm or link.status.armed or link.conflict):
            words = yield from ask_why_not(link)
            if words or not link.status.may_arm:  # or they have come right meanwhile
                own.append("its own arming checks fail" + (f" (it said: {words})" if words else ""))
        report.problems[:0] = [*health.lasting_problems(link, self.needs), *passing, *own]


def identify(link: MavlinkLink) -> Task[str]:
    """Wait for a heartbeat. The result says what is wrong, if it is not of the expected vehicle."""
    began_s = link.now_s
    while link.now_s - link.status.heard_s > 2:
        if link.now_s - began_s > HEARTBEAT_WAIT_S:
            return health.silence(link)
        yield
    return link.status.wrong_type


def _unanswered(link: MavlinkLink, error: LinkError) -> str:
    if link.channel.vehicle_signs and not link.channel.codec.signs:
        return "it signs its messages and ignores ours: give it a signing_key_file"
    return f"the checks broke off: {error}"
