"""What the `reproduce` commands print."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from hexpatrol.cli.display import print_json

if TYPE_CHECKING:
    from hexpatrol.papers.claims import Claim


def print_verdicts(page: Path, claims: Sequence[Claim], as_json: bool) -> None:
    from hexpatrol.papers.claims import tally

    if as_json:
        print_json({"page": str(page), "claims": [asdict(claim) for claim in claims]})
        return
    for group, members in groupby(claims, lambda claim: claim.group):
        judged = list(members)
        print(f"{group}. {tally(judged)}")
        for claim in judged:
            print(f"  {claim.verdict:<14} {claim.statement}")
    print(f"The numbers and figures are in {page}")
