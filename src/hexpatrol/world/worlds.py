"""The world that goes with a map."""

from typing import Any

from numpy.typing import ArrayLike

from hexpatrol.world.arena import Arena
from hexpatrol.world.base import BaseWorld
from hexpatrol.world.graph_world import GraphWorld
from hexpatrol.world.scenario import Scenario
from hexpatrol.world.world import World


def new_world(arena: Arena, scenario: Scenario, episodes: ArrayLike = 0, **how: Any) -> BaseWorld:
    return (GraphWorld if arena.graph else World)(arena, scenario, episodes, **how)
