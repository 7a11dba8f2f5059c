"""One call that scores a policy, for scripts and notebooks."""

import os
from collections.abc import Mapping
from typing import Any

from hexpatrol.errors import UserError
from hexpatrol.experiments import batch
from hexpatrol.experiments.results import Results
from hexpatrol.experiments.run import prepare
from hexpatrol.policies.base import Policy
from hexpatrol.policies.catalogue import from_class, team_policies, with_parameters
from hexpatrol.world.scenario import load_scenario


def evaluate(
    policy: str | os.PathLike[str] | type[Policy] | None = None,
    scenario: str | os.PathLike[str] | None = None,
    *,
    parameters: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Results:
    """Score a team over many episodes, as `hexpatrol eval` does.

    Args:
        policy: A built-in's name, a Python or model file, or a subclass of `Policy`. Several names
            or files, with commas between, are dealt out in turn. Default: the scenario's.
        scenario: A shipped scenario's name, or a YAML file. Default: "paper".
        parameters: Keyword arguments for the policy's constructor, after its `briefing`.
        **settings: Keys of a scenario file, which replace the scenario's own. A key's name ends in
            its unit, as in `agents=3, episodes=50, site="example", hex_size_m=30, speed_m_s=4`.

    Returns:
        The `Results`, whose `metrics` are each shaped (episodes,).

    Raises:
        UserError: A name, file, setting or parameter is wrong. What a class raises comes out as it
            is, with its own traceback.
    """
    own_class = None
    if isinstance(policy, str | os.PathLike):
        settings["policy"] = os.fspath(policy)
    elif policy is not None:
        own_class, settings["policy"] = from_class(policy), ()
    chosen = load_scenario(None if scenario is None else os.fspath(scenario), **settings)
    team = [own_class] * chosen.agents if own_class else team_policies(chosen)
    if parameters:
        if len(set(team)) > 1:
            raise UserError("parameters: the team has several policies, so give it only one")
        team = [with_parameters(team[0], parameters)] * len(team)
    return batch.evaluate(prepare(chosen, policies=team))
