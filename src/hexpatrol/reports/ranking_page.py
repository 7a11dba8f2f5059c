"""A ranking of policies, as a Markdown page."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from hexpatrol.experiments.ranking import FAILURES, LAPS, MIN_STEPS, Place, standings
from hexpatrol.experiments.ranking_settings import RankSettings
from hexpatrol.experiments.wording import ZONE_HEADINGS, omitted_ground, zone_rows


def _as_text(name: str) -> str:
    """A file's name, with nothing that Markdown or HTML would act on."""
    return re.sub(r"[^\w .-]|(?<!\w)_|_(?!\w)", lambda match: f"&#{ord(match[0])};", name)


def _omitted(omissions: Mapping[str, Any]) -> list[str]:
    return [*omitted_ground(omissions, patches=0), *map(_as_text, omissions["left_out"])]


def ranking_page(places: Sequence[Place], settings: RankSettings, command: str) -> str:
    environment = Environment(
        loader=PackageLoader("hexpatrol.reports.pages", "."),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["text"] = _as_text
    return environment.get_template("ranking.md").render(
        places=places,
        omitted=_omitted,
        zone_headings=ZONE_HEADINGS,
        zone_rows=zone_rows,
        standings=standings(places),
        settings=settings,
        command=" ".join(command.splitlines()),
        failures=FAILURES,
        laps=LAPS,
        min_steps=MIN_STEPS,
    )
