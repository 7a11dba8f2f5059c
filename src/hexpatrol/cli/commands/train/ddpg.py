"""`hexpatrol train ddpg`."""

from pathlib import Path
from typing import Any

from hexpatrol.cli.commands.train import session
from hexpatrol.cli.options import JsonFlag, ReplaceFlag
from hexpatrol.errors import require_extra
from hexpatrol.learning.hyperparameters import DdpgSettings
from hexpatrol.settings import validate


@session.solo_options(DdpgSettings)
def command(
    options: dict[str, Any],
    tuning: dict[str, Any],
    noise: session.Noise = None,
    out: session.Out = Path("out/ddpg.safetensors"),
    stop_at: session.StopAt = None,
    restart: session.Restart = False,
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Train the paper's DDPG actor on one agent alone. Run it again to resume."""
    settings = validate(DdpgSettings, tuning)
    require_extra("train", "torch")
    from hexpatrol.learning.ddpg import DdpgLearner

    options["noise"] = noise
    session.train_solo(
        DdpgLearner, settings, options, tuning, out, stop_at, restart, replace, as_json
    )
