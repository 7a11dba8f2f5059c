"""Words for what a site's files hold that is not used, and the one place that says them."""

import hashlib
import logging
import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from hexpatrol.sites.geometry.shapes import MAX_LISTED, clean_name

# Workers and launched nodes read the site again. They inherit this, and so stay quiet.
TOLD_VARIABLE = "HEXPATROL_TOLD"
_MAX_REMEMBERED = 1_000


class LeftOut:
    """Of one file, by reason."""

    def __init__(self, path: Path) -> None:
        self._file = clean_name(path.name)
        self._names: dict[str, list[str]] = defaultdict(list)

    def add(self, name: str, reason: str, detail: str = "") -> None:
        self._names[reason].append(f"'{name}'" + (f" ({detail})" if detail else ""))

    def sentences(self, *, nothing_used: bool) -> list[str]:
        sentences = [f"WARNING: NOTHING in {self._file} is used as a zone."] * nothing_used
        for reason, names in self._names.items():
            more = f" and {len(names) - MAX_LISTED:,} more" if len(names) > MAX_LISTED else ""
            listed = ", ".join(names[:MAX_LISTED])
            sentences.append(f"{self._file}: left out, {reason}: {listed}{more}.")
        return sentences


def tell(site_file: Path, sentences: Iterable[str]) -> None:
    """Log each sentence once for a program and all that it starts. The default is stderr."""
    told = os.environ.get(TOLD_VARIABLE, "").split()
    for sentence in sentences:
        mark = hashlib.sha256(ascii((site_file, sentence)).encode()).hexdigest()[:12]
        if mark not in told:
            logging.getLogger("hexpatrol.site").warning("%s", sentence)
            told.append(mark)
            os.environ[TOLD_VARIABLE] = " ".join(told[-_MAX_REMEMBERED:])
