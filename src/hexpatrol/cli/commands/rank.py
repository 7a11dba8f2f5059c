"""`hexpatrol rank`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from hexpatrol.cli.display import console, new_table, print_json, progress_bar
from hexpatrol.cli.options import JsonFlag, ReplaceFlag, Workers, settings_options
from hexpatrol.errors import UserError
from hexpatrol.experiments.ranking_settings import RankSettings
from hexpatrol.files import check_output, marked, write_text
from hexpatrol.settings import validate

_is_ranking = marked(r"\A# .*\n\n.*\n\n    hexpatrol rank ")


@settings_options(RankSettings, agents="N", episodes="N", seed="N")
def command(
    options: dict[str, Any],
    out: Annotated[Path, typer.Option(metavar="FILE.md", help="The page.")] = Path(
        "out/ranking.md"
    ),
    policy: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME|FILE", help="A policy to rank; repeat it. Default: all shipped."
        ),
    ] = None,
    site: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="A site to rank on; repeat it. Default: the paper's and three."
        ),
    ] = None,
    workers: Workers = None,
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Rank policies by worst idleness and score, with and without failures, on one page."""
    settings = validate(RankSettings, options)
    if out.suffix.lower() != ".md":
        raise UserError(f"--out {out}: the page's name must end in .md")

    from hexpatrol.experiments.ranking import Ranking, ranking_summary, standings
    from hexpatrol.experiments.wording import ground_left_out
    from hexpatrol.reports.ranking_page import ranking_page

    names = [
        part
        for text in policy or []
        for part in ([text] if Path(text).is_file() else text.split(","))
    ]
    ranking = Ranking(settings, names, site or [])
    check_output(out, _is_ranking, [*names, *(site or [])], replace=replace)
    with progress_bar("Ranking", len(ranking)) as advance:
        places = ranking.run(workers, advance)
    flags = [*options.items(), *(("policy", n) for n in names), *(("site", s) for s in site or [])]
    words = [word for name, value in [*flags, ("out", out)] for word in (f"--{name}", str(value))]
    write_text(out, ranking_page(places, settings, shlex.join(["hexpatrol", "rank", *words])))
    if as_json:
        print_json(ranking_summary(places) | {"out": str(out)})
        return
    table = new_table("Relative to the best", "Worst idleness", "Score", "With failures", "Score")
    for row in standings(places):
        calm = f"{row.idleness:.2f}×", f"{row.score:.1%}"
        table.add_row(
            row.policy.name, *calm, f"{row.failing_idleness:.2f}×", f"{row.failing_score:.1%}"
        )
    console().print(table)
    for place in places:
        if sentence := ground_left_out(place.omissions["uncovered_share"]):
            console().print(f"{place.name}: {sentence}")
    print(f"Saved {out}")
