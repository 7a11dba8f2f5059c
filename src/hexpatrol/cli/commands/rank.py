"""`hexpatrol rank`."""

import os
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from hexpatrol.cli.display import console, new_table, print_json, print_zones, progress_bar
from hexpatrol.cli.options import JsonFlag, ReplaceFlag, Workers, run_options, settings_options
from hexpatrol.errors import UserError
from hexpatrol.experiments.ranking_settings import RankSettings
from hexpatrol.files import check_output, marked, write_text
from hexpatrol.settings import validate
from hexpatrol.world.run_options import RUN_OPTIONS

_is_ranking = marked(r"\A# .*\n\n.*\n\n    hexpatrol rank ")


_OF_EVERY_MAP = {"revisit", "terrain", "terrain_error", "speed", "speeds", "duration"}
_OF_THE_RADIO = {"radio_range": "M,M", "message_loss": "SHARE,SHARE", "message_delay": "STEPS"}


@run_options(without={"scenario", *RUN_OPTIONS} - _OF_EVERY_MAP)
@settings_options(RankSettings, "team", agents="N,N", **_OF_THE_RADIO, episodes="N", seed="N")
def command(
    team: dict[str, Any],
    options: dict[str, Any],
    out: Annotated[
        Path, typer.Option(metavar="FILE.md", help="The page. Other files go beside it.")
    ] = Path("out/ranking.md"),
    policy: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME|FILE",
            help="A policy to rank; repeat it. The others are compared with the first. Default: "
            "all shipped that fit the maps.",
        ),
    ] = None,
    site: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="A site or graph to rank on; repeat it. Default: the paper's and three.",
        ),
    ] = None,
    workers: Workers = None,
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Rank policies by worst idleness and score, with and without failures, for a paper."""
    settings = validate(RankSettings, team)
    if out.suffix.lower() != ".md":
        raise UserError(f"--out {out}: the page's name must end in .md")

    from hexpatrol.experiments.ranking import Ranking, ranking_summary, standings
    from hexpatrol.experiments.wording import omitted_ground
    from hexpatrol.reports.ranking_files import ranking_files, write_ranking_files
    from hexpatrol.reports.ranking_page import ranking_page

    names = [
        part
        for text in policy or []
        for part in ([text] if Path(text).is_file() else text.split(","))
    ]
    given = {name: value for name, value in options.items() if value}
    ground = {RUN_OPTIONS[name].field: value for name, value in given.items()}
    ranking = Ranking(settings, names, site or [], **ground)
    files = {out: _is_ranking} | ranking_files(out)
    for path, is_earlier in files.items():
        check_output(path, is_earlier, ranking.inputs, replace=replace)
    with progress_bar("Ranking", len(ranking)) as advance:
        places = ranking.run(workers, advance)
    flags = [*team.items(), *(("policy", n) for n in names), *(("site", s) for s in site or [])]
    flags += [
        (name, each)
        for name, value in given.items()
        for each in (value if isinstance(value, list) else [value])
    ]
    words = [
        w for name, v in [*flags, ("out", out)] for w in (f"--{name.replace('_', '-')}", str(v))
    ]
    repeat = shlex.join(["hexpatrol", "rank", *words])
    write_text(out, ranking_page(places, settings, repeat))
    write_ranking_files(out, places, repeat, {os.path.relpath(p): p for p in ranking.inputs})
    if as_json:
        print_json(ranking_summary(places) | {"out": str(out), "files": list(files)})
        return
    table = new_table("Relative to the best", "Worst idleness", "Score", "With failures", "Score")
    for row in standings(places):
        calm = f"{row.idleness:.2f}×", f"{row.score:.1%}"
        table.add_row(
            row.policy.name, *calm, f"{row.failing_idleness:.2f}×", f"{row.failing_score:.1%}"
        )
    console().print(table)
    calm_verdicts = [
        ((f"{place.name}, {place.condition}", spec.name), place.verdicts[False, spec])
        for place in places
        for spec in place.ranked
    ]
    print_zones(("Place", "Policy"), calm_verdicts)
    for name, omissions in {place.name: place.omissions for place in places}.items():
        for sentence in omitted_ground(omissions, patches=0):
            console().print(f"{name}: {sentence}")
    print(f"Saved {out}, and beside it: {', '.join(path.name for path in list(files)[1:])}")
