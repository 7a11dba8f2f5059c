"""`hexpatrol train scout`."""

from pathlib import Path
from typing import Any

from hexpatrol.cli.commands.train import session
from hexpatrol.cli.options import JsonFlag, ReplaceFlag, settings_options
from hexpatrol.learning.scout_settings import ScoutSettings
from hexpatrol.settings import validate


@settings_options(
    ScoutSettings,
    seed="N",
    generations="N",
    generations_per_round="N",
    pairs="N",
    hidden="N",
    spread="X",
    learning_rate="X",
)
def command(
    options: dict[str, Any],
    out: session.Out = Path("out/scout.safetensors"),
    stop_at: session.StopAt = None,
    restart: session.Restart = False,
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Train one local policy for every team size and site. Run it again to resume."""
    settings = validate(ScoutSettings, options)
    from hexpatrol.learning.scout import SCORE_NAME, TASKS, ScoutLearner
    from hexpatrol.learning.training import TrainingPlan

    # The length is left out, so that a finished run can be made longer.
    recipe = {
        "seed": settings.seed,
        "scenario": {"paper_and_random_sites": [task._asdict() for task in TASKS]},
        "settings": settings.model_dump(exclude={"seed", "generations"}),
    }
    command = session.command_line("scout", {**options, "stop_at": stop_at})
    plan = TrainingPlan(
        out, settings.rounds, recipe, command, SCORE_NAME, stop_at, restart, replace
    )
    learner = ScoutLearner(settings)
    session.run_training(learner, plan, learner.validate, as_json)
