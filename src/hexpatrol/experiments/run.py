"""A scenario made ready to run: every file read and every name found."""

from dataclasses import dataclass

from hexpatrol.errors import UserError
from hexpatrol.policies.catalogue import PolicySpec, team_policies
from hexpatrol.world.arena import Arena, load_arena
from hexpatrol.world.base import check_events
from hexpatrol.world.scenario import Scenario


@dataclass(frozen=True)
class Run:
    scenario: Scenario
    arena: Arena
    policies: list[PolicySpec]  # one an agent

    @property
    def steps(self) -> int:
        return self.arena.episode_steps(self.scenario)

    @property
    def policy_label(self) -> str:
        return ",".join(dict.fromkeys(spec.name for spec in self.policies))

    @property
    def noise_label(self) -> str:
        if self.arena.graph:
            return "none"
        defaults = dict.fromkeys(spec.default_noise for spec in self.policies)
        return self.scenario.noise or ",".join(defaults)

    @property
    def title(self) -> str:
        noise = "no" if self.noise_label == "none" else self.noise_label
        agents = f"{self.scenario.agents} agent{'s' * (self.scenario.agents > 1)}"
        if self.arena.graph:
            return f"{self.policy_label}, {agents} on {self.arena.ground.name}"
        place = f" on {self.arena.site.name}" if self.arena.site else ""
        return f"{self.policy_label}, {agents}, {noise} noise{place}"

    def check_ideal(self) -> None:
        if self.scenario.terrain_files and self.arena.lookout is None:
            raise UserError(
                "terrain: has no effect in an ideal run without a revisit limit, which scores "
                "cells alone. Give one, as in --revisit 600."
            )


def prepare(
    scenario: Scenario, arena: Arena | None = None, policies: list[PolicySpec] | None = None
) -> Run:
    """Raise any `UserError` now, before work starts. Pass `arena` to reuse a tiled area.

    `policies`, one an agent, replace those that the scenario names.
    """
    policies = policies or team_policies(scenario)
    run = Run(scenario, arena or load_arena(scenario), policies)
    for spec in dict.fromkeys(policies):
        if objection := spec.objection(run.arena):
            raise UserError(f"policy: {objection}")
    check_events(scenario, run.steps)
    return run
