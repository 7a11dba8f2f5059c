"""What the `train` commands share: their flags, and what they print."""

from __future__ import annotations

import math
import shlex
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hexpatrol.cli.display import console, print_json, progress_bar, resumable
from hexpatrol.cli.options import run_options, settings_options
from hexpatrol.errors import UserError
from hexpatrol.settings import Settings
from hexpatrol.world.run_options import RUN_OPTIONS, refuse_settings, scenario_from_options

if TYPE_CHECKING:
    from hexpatrol.cli.options import Command
    from hexpatrol.learning.ddpg import DdpgLearner
    from hexpatrol.learning.neat import NeatLearner
    from hexpatrol.learning.training import Learner, Row, TrainingPlan
    from hexpatrol.policies.model_file import Model

Out = Annotated[
    Path,
    typer.Option(metavar="FILE", help="The model. Its checkpoint and curve are saved beside it."),
]
StopAt = Annotated[
    float | None, typer.Option(metavar="SCORE", help="Stop once validation reaches this score.")
]
Restart = Annotated[
    bool, typer.Option("--restart", help="Discard the checkpoint instead of resuming from it.")
]

Noise = Annotated[
    str | None, typer.Option(metavar="KIND", help="none, action, state or both. Default: none.")
]

_LEFT_OUT = (
    *("noise", "policy", "agents", "level", "fail", "join"),
    *("message_loss", "message_delay", "blackout", "position_error"),
    *("revisit", "terrain", "terrain_error"),
)


def solo_options(model: type[Settings]) -> Callable[[Command], Command]:
    """Give a command the run options of a lone agent as `options`, and `model`'s as `tuning`."""
    metavars = {
        name: "N" if field.annotation is int else "X" if field.annotation is float else "N,N"
        for name, field in model.model_fields.items()
    }
    tuning = settings_options(model, "tuning", **metavars)
    return lambda command: run_options(_LEFT_OUT)(tuning(command))


def command_line(kind: str, options: Mapping[str, Any]) -> str:
    """The command that makes the same model again."""
    words = ["hexpatrol", "train", kind]
    for name, value in options.items():
        if value is None:
            continue
        repeats = name in RUN_OPTIONS and RUN_OPTIONS[name].repeats
        for item in value if repeats else [value]:
            words += [f"--{name.replace('_', '-')}", str(item)]
    return shlex.join(words)


def run_training(
    learner: Learner, plan: TrainingPlan, validate: Callable[[Model], float], as_json: bool
) -> None:
    from hexpatrol.learning.training import train

    if plan.stop_at is not None and not math.isfinite(plan.stop_at):
        raise UserError(f"--stop-at must be a finite score, not {plan.stop_at}")
    errors = console(stderr=True)
    effort = next(iter(learner.effort(0)))
    shown: list[float] = []
    with resumable(), progress_bar("Training", plan.rounds) as advance:

        def progress(row: Row) -> None:
            if row["round"] and not shown:
                errors.print(f"Resuming from {plan.checkpoint}", soft_wrap=True)
            advance(row["round"] - (shown[-1] if shown else 0))
            shown.append(row["round"])
            errors.print(
                f"{row[effort]:>7,} {effort}: {row['score']:7,.2f}, best {row['best']:7,.2f}"
            )

        outcome = train(learner, plan, validate, progress)
    first, last = outcome.curve[0], outcome.curve[-1]
    if as_json:
        print_json(
            {
                "out": str(plan.out),
                "score": last["best"],
                "untrained_score": first["score"],
                **learner.effort(int(last["round"])),
                "cpu_s": last["cpu_s"],
                "resumed_at_round": outcome.resumed_at,
            }
        )
        return
    print(
        f"The {plan.score_name} went from {first['score']:,.2f} to {last['best']:,.2f} on "
        f"validation episodes, in {last['cpu_s']:,.0f} s of CPU.\n"
        f"Saved {plan.out} and {plan.curve_picture}. Try it with --policy {plan.out}"
    )


def train_solo(
    create: type[DdpgLearner | NeatLearner],
    settings: Any,
    options: Mapping[str, Any],
    tuning: Mapping[str, Any],
    out: Path,
    stop_at: float | None,
    restart: bool,
    replace: bool,
    as_json: bool,
) -> None:
    from hexpatrol.learning.solo import SCORE_NAME, SoloTask
    from hexpatrol.learning.training import TrainingPlan

    scenario = scenario_from_options(options)
    if "episodes" in type(settings).model_fields and "episodes" not in tuning:
        reasons = {"episodes": "give its length as --episodes N"}
        refuse_settings(scenario, "training", reasons, episodes=settings.episodes)
    task = SoloTask(scenario)
    learner = create(task, settings)
    # The length is left out, so that a finished run can be made longer.
    recipe = {**task.recipe(), "settings": settings.model_dump(exclude=set(learner.effort(0)))}
    command = command_line(learner.model().kind, {**options, **tuning, "stop_at": stop_at})
    inputs = [*task.scenario.site_paths, options["scenario"] or ""]
    plan = TrainingPlan(
        out, settings.rounds, recipe, command, SCORE_NAME, stop_at, restart, replace, inputs
    )
    run_training(learner, plan, partial(task.validate, learner.policy), as_json)
