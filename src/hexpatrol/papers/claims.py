"""A paper's claims with computed verdicts, written as CSV and as one self-contained page."""

import base64
import io
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np
from matplotlib.figure import Figure
from scipy.special import stdtrit

from hexpatrol.arrays import Floats, Ints
from hexpatrol.files import write_text
from hexpatrol.reports.pages import render_page
from hexpatrol.reports.tables import write_csv

PAGE_NAME = "index.html"
CLAIMS_NAME = "claims.csv"

RESAMPLES = 100
CONFIDENCE = 0.99
RULE = (
    "Each claim has one or more checks, and each check passes or fails by some margin. It is "
    f"settled when that margin's {CONFIDENCE:.0%} interval leaves out zero: Student's interval, "
    f"with the standard error from {RESAMPLES} bootstrap resamples of the {{units}}. A claim holds "
    "when all its checks are settled for it, does not hold when all are settled against it, and "
    "holds in part when some are settled each way. Otherwise it is inconclusive."
)

Verdict = Literal["holds", "holds in part", "does not hold", "inconclusive"]


class Evidence(NamedTuple):
    statement: str
    paper: str  # the paper's own number or words
    ours: str
    test: str  # what must be true for the claim to hold
    margins: Sequence[float]  # for each check: above zero if it passes, and infinite if certain
    figure: str  # the name of the picture that shows it


@dataclass(frozen=True)
class Claim:
    statement: str
    paper: str
    ours: str
    test: str
    verdict: Verdict
    group: str = ""  # a heading over the claims that share it
    figure: str = ""


def _verdict(margins: Floats, resampled: Floats, units: int) -> Verdict:
    with np.errstate(invalid="ignore"):
        # The bootstrap alone understates the error of a few units.
        errors = resampled.std(axis=0, ddof=1) * np.sqrt(units / (units - 1))
    doubts = np.where(np.isinf(margins), 0, stdtrit(units - 1, (1 + CONFIDENCE) / 2) * errors)
    passed, failed = margins > doubts, margins < -doubts
    if passed.all():
        return "holds"
    if failed.all():
        return "does not hold"
    return "holds in part" if passed.any() and failed.any() else "inconclusive"


def weigh(gather: Callable[[Ints], Iterable[Evidence]], units: int, group: str) -> list[Claim]:
    """Apply `RULE`. `gather` finds the evidence in the given ones of `units` independent runs."""
    picks = np.random.default_rng(0).integers(units, size=(RESAMPLES, units))
    resamples = [[evidence.margins for evidence in gather(pick)] for pick in picks]
    return [
        Claim(
            found.statement,
            found.paper,
            found.ours,
            found.test,
            _verdict(np.array(found.margins), np.array(margins), units),
            group,
            found.figure,
        )
        for found, *margins in zip(gather(np.arange(units)), *resamples, strict=True)
    ]


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    png: bytes

    @classmethod
    def of(cls, name: str, figure: Figure, caption: str) -> "Picture":
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png")
        return cls(name, caption, buffer.getvalue())

    @property
    def uri(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png).decode()}"


@dataclass(frozen=True)
class Section:
    heading: str
    paragraphs: Sequence[str] = ()
    table: Sequence[Mapping[str, object]] = ()  # shown as it is; the first row's keys head it
    pictures: Sequence[Picture] = ()


def tally(claims: Sequence[Claim]) -> str:
    counts = Counter(claim.verdict for claim in claims)
    parts = [f"{name}: {counts[name]}" for name in get_args(Verdict)]
    return f"{len(claims)} claims. {'; '.join(parts).capitalize()}."


def write_claims(
    folder: Path,
    title: str,
    introduction: Sequence[str],
    claims: Sequence[Claim],
    sections: Sequence[Section],
) -> None:
    """Write the page and the claims' CSV."""
    groups: dict[str, list[Claim]] = {}
    for claim in claims:
        groups.setdefault(claim.group, []).append(claim)
    names = [picture.name for section in sections for picture in section.pictures]
    page = render_page(
        "claims.html",
        title=title,
        introduction=introduction,
        groups=[(name, tally(members), members) for name, members in groups.items()],
        sections=sections,
        figures={name: number for number, name in enumerate(names, start=1)},
    )
    write_csv(folder / CLAIMS_NAME, map(asdict, claims))
    write_text(folder / PAGE_NAME, page)
