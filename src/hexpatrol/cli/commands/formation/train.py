"""`hexpatrol formation train`."""

import shlex
import time
from pathlib import Path
from typing import Annotated

import typer

from hexpatrol.cli.commands.formation.options import Layout, Shape, Size
from hexpatrol.cli.display import print_json, progress_bar
from hexpatrol.cli.options import JsonFlag, ReplaceFlag
from hexpatrol.errors import UserError

MAX_EFFORT = 1000


def command(
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to save the model.")],
    shape: Shape = "square",
    learner: Annotated[
        str,
        typer.Option(
            metavar="pg|hql|shared",
            help="The paper's policy gradient, hysteretic Q-learning, or one shared policy.",
        ),
    ] = "shared",
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Same seed, same model.")] = 0,
    layout: Layout = "empty",
    size: Size = None,
    obstacles: Annotated[
        bool,
        typer.Option(
            "--obstacles", help="shared: one model for any layout, trained among random obstacles."
        ),
    ] = False,
    soft: Annotated[
        bool, typer.Option("--soft", help="pg, hql: keep the policy more random.")
    ] = False,
    effort: Annotated[float, typer.Option(help="Train this many times as long as usual.")] = 1.0,
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Train a group to form a shape."""
    from hexpatrol.formation import training
    from hexpatrol.formation.policy import TASK
    from hexpatrol.formation.run import load_grid
    from hexpatrol.reports.model_output import check_model_output

    if soft and obstacles:
        raise UserError("--soft is for pg and hql, and --obstacles for shared: give one of them")
    if not 0 < effort <= MAX_EFFORT:
        raise UserError(f"--effort must be above 0 and at most {MAX_EFFORT}, not {effort}")
    variant = "soft" if soft else "obstacles" if obstacles else ""
    grid = load_grid(shape, layout, size)
    flags = {"shape": shape, "learner": learner, "seed": seed, "layout": layout, "size": size}
    words = [f"--{name}={value}" for name, value in flags.items() if value is not None]
    words += [f"--effort={effort:g}", *([f"--{variant}"] if variant else [])]
    line = f"hexpatrol formation train {shlex.join(words)}"
    same = {"command": line, "shape_rows": grid.shape.text}
    check_model_output(out, TASK, same, (shape, layout), replace=replace)

    with progress_bar("Training", total=1) as advance:
        training.compile_learners()
        start_s = time.process_time()
        policy = training.train(grid, learner, seed, variant, effort, advance)
        cpu_s = time.process_time() - start_s
    score = training.check_useful(policy, grid)

    policy.metadata.update(command=line, score=score)
    policy.save(out)
    if as_json:
        print_json({"out": str(out), "learner": learner, "cpu_s": cpu_s, **score})
        return
    print(
        f"Trained in {cpu_s:.1f} s of CPU: {score['mean']:.1f} steps on average over "
        f"{score['episodes']} starts, {score['capped']:.0%} of them capped at {score['cap']:,}. "
        f"Saved {out}"
    )
