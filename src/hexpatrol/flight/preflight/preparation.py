"""Brings vehicles on the ground to a go, as far as their operator allows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hexpatrol.flight.mavlink.link import MavlinkLink
from hexpatrol.flight.mavlink.missions import NoSpaceError, upload_fence
from hexpatrol.flight.mavlink.parameters import set_parameters
from hexpatrol.flight.mavlink.tasks import LinkError, T, Task
from hexpatrol.flight.preflight.fence_files import save_fence
from hexpatrol.flight.preflight.inspection import Inspector, Report

Wait = Callable[[], object]
"""Lets a little time pass between two polls."""


@dataclass
class Outcome:
    name: str
    reasons: list[str]  # empty for a go
    changes: list[str] = field(default_factory=list)
    saved_fence: Path | None = None
    unsafe_parameters: list[str] = field(default_factory=list)


def complete(work: Sequence[tuple[MavlinkLink, Task[T]]], wait: Wait) -> list[T]:
    """Run a task on each link, side by side. Every task here ends by itself."""
    jobs = [link.start(task) for link, task in work]
    try:
        while True:
            for link, _ in work:
                link.poll()
            if all(job.done for job in jobs):
                return [job.result() for job in jobs]
            wait()
    finally:  # after Ctrl-C, later polls must not carry them on
        for job in jobs:
            job.cancel()


def prepare(
    inspectors: Sequence[Inspector],
    wait: Wait,
    backup_dir: Path,
    may_replace_fence: Callable[[str, Path], bool],
    may_set_parameters: bool,
) -> list[Outcome]:
    """Check, make the permitted changes, and check again whatever was changed.

    `may_replace_fence` is given the vehicle's name and the file where its fence has been saved.
    """
    reports = complete([(each.link, each.inspect()) for each in inspectors], wait)
    work = []
    for inspector, report in zip(inspectors, reports, strict=True):
        outcome = Outcome(inspector.needs.vehicle.name, [])
        uploads = report.may_change and report.other_fence is not None
        if uploads and report.other_fence:
            outcome.saved_fence = save_fence(report.other_fence, backup_dir, outcome.name)
            uploads = may_replace_fence(outcome.name, outcome.saved_fence)
        sets = report.may_change and may_set_parameters and bool(report.unsafe)
        work.append((inspector.link, _mend(inspector, report, outcome, uploads, sets)))
    return complete(work, wait)


def _mend(
    inspector: Inspector, report: Report, outcome: Outcome, uploads: bool, sets: bool
) -> Task[Outcome]:
    link = inspector.link
    try:
        if (uploads or sets) and link.status.armed:
            raise LinkError("it was armed in the meantime, so nothing was changed")
        if uploads:
            outcome.changes.append((yield from _install_fence(inspector)))
        if sets:
            outcome.changes += [
                f"set {item.found.name} from {item.found.value:g} to {item.safe.value:g}"
                for item in report.unsafe
            ]
            yield from set_parameters(link, [item.safe for item in report.unsafe])
    except LinkError as error:
        outcome.reasons.append(str(error))
    if outcome.changes:
        report = yield from inspector.inspect()
    outcome.reasons += report.reasons
    outcome.unsafe_parameters = [item.found.name for item in report.unsafe]
    return outcome


def _install_fence(inspector: Inspector) -> Task[str]:
    link, fences = inspector.link, inspector.needs.fences
    for items in fences:
        if len(items) <= link.profile.fence_capacity:
            try:
                yield from upload_fence(link, items)
            except NoSpaceError:
                continue
            return f"uploaded a fence of {len(items)} points"
    needed = f"needs {len(fences[-1])} points, more than the vehicle holds" if fences else "failed"
    raise LinkError(
        f"the onboard fence {needed}. It is never enlarged to fit: draw the site with fewer corners"
    )
