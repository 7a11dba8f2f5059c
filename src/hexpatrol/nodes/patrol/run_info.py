"""The `world/run` message: all that an agent on another computer needs to know."""

from __future__ import annotations

import json
import secrets
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from hexpatrol.errors import UserError
from hexpatrol.settings import check_version, validate
from hexpatrol.world.rules import Rules
from hexpatrol.world.scenario import Scenario

if TYPE_CHECKING:
    from hexpatrol.experiments.run import Run
    from hexpatrol.sites.site import Site
    from hexpatrol.world.arena import Arena
    from hexpatrol.world.ground.lookout import Lookout

FORMAT_VERSION = 1


@dataclass(frozen=True)
class RunInfo:
    run_id: int
    episode: int
    stations: int | None  # in flight, how many drones are to patrol at once
    scenario: Scenario
    rules: Rules
    site_json: str
    lookout_json: str
    graph_json: str
    sharing: frozenset[int]  # the agents whose intents the world expects
    policies: tuple[str, ...]  # the team's, each once, by the names that intents carry

    @property
    def lock_step(self) -> bool:
        """False in flight, where no one waits."""
        return self.stations is None

    @classmethod
    def of(cls, run: Run, episode: int, stations: int | None = None) -> RunInfo:
        from hexpatrol.world.ground.packing import pack_lookout

        site, graph = run.arena.site, run.arena.graph
        return cls(
            run_id=secrets.randbits(32),
            episode=episode,
            stations=stations,
            scenario=run.scenario,
            rules=run.arena.rules,
            site_json=json.dumps(site.to_json() if site else None),
            lookout_json=json.dumps(pack_lookout(run.arena.lookout)),
            graph_json=json.dumps(graph.to_json() if graph else None),
            sharing=frozenset(a for a, spec in enumerate(run.policies) if spec.sees == "shared"),
            policies=tuple(dict.fromkeys(spec.name for spec in run.policies)),
        )

    def to_json(self) -> str:
        return json.dumps(
            {
                "version": FORMAT_VERSION,
                "task": "patrol",
                "run_id": self.run_id,
                "seed": self.scenario.seed,
                "episode": self.episode,
                "lock_step": self.lock_step,
                "stations": self.stations,
                "scenario": self.scenario.model_dump(mode="json"),
                "rules": asdict(self.rules),
                "site": json.loads(self.site_json),
                "lookout": json.loads(self.lookout_json),
                "graph": json.loads(self.graph_json),
                "sharing": sorted(self.sharing),
                "policies": self.policies,
            }
        )

    def arena(self) -> Arena:
        return _arena(self.scenario, self.site_json, self.lookout_json, self.graph_json)

    def ground(self) -> tuple[Site, Lookout | None]:
        """Without the work of laying out the cells."""
        from hexpatrol.world.arena import rectangle_site

        site, lookout = _ground(self.site_json, self.lookout_json)
        return site or rectangle_site(self.scenario), lookout


def _ground(site_json: str, lookout_json: str) -> tuple[Site | None, Lookout | None]:
    from hexpatrol.sites.site import Site
    from hexpatrol.world.ground.packing import unpack_lookout

    try:
        site = Site.from_json(data) if (data := json.loads(site_json)) else None
        return site, unpack_lookout(json.loads(lookout_json), site)
    except (AttributeError, KeyError, TypeError, ValueError):
        raise UserError("world/run does not describe a patrol") from None


# Both caches let the agents of one process share the work and the memory.
@lru_cache(maxsize=1)
def _arena(scenario: Scenario, site_json: str, lookout_json: str, graph_json: str) -> Arena:
    from hexpatrol.sites.graph import PlaceGraph
    from hexpatrol.world.arena import build_arena, graph_arena

    if scenario.on_graph:
        return graph_arena(scenario, PlaceGraph.of(**json.loads(graph_json)))
    return build_arena(scenario, *_ground(site_json, lookout_json))


@lru_cache(maxsize=1)
def read_run_info(text: str) -> RunInfo:
    try:
        data: dict[str, Any] = json.loads(text)
        check_version(data, FORMAT_VERSION, "world/run")
        return RunInfo(
            run_id=data["run_id"],
            episode=data["episode"],
            stations=None if data["lock_step"] else int(data["stations"]),
            scenario=validate(Scenario, data["scenario"], "world/run"),
            rules=Rules(**data["rules"]),
            site_json=json.dumps(data["site"]),
            lookout_json=json.dumps(data.get("lookout")),
            graph_json=json.dumps(data.get("graph")),
            sharing=frozenset(data["sharing"]),
            policies=tuple(data["policies"]),
        )
    except (AttributeError, KeyError, TypeError, ValueError):
        raise UserError("world/run does not describe a patrol") from None
