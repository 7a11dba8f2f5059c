"""`hexpatrol train neat`."""

from pathlib import Path
from typing import Any

from hexpatrol.cli.commands.train import session
from hexpatrol.cli.options import JsonFlag, ReplaceFlag
from hexpatrol.errors import require_extra
from hexpatrol.learning.hyperparameters import NeatSettings
from hexpatrol.settings import validate


@session.solo_options(NeatSettings)
def command(
    options: dict[str, Any],
    tuning: dict[str, Any],
    noise: session.Noise = None,
    out: session.Out = Path("out/neat.safetensors"),
    stop_at: session.StopAt = None,
    restart: session.Restart = False,
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Evolve the paper's NEAT network on one agent alone. Run it again to resume."""
    settings = validate(NeatSettings, tuning)
    require_extra("train", "neat")
    from hexpatrol.learning.neat import NeatLearner

    options["noise"] = noise
    session.train_solo(
        NeatLearner, settings, options, tuning, out, stop_at, restart, replace, as_json
    )
