"""A scenario's planned trouble: who is present, what gets through, and what the air does."""

import math
from collections import defaultdict

import numpy as np

from hexpatrol.arrays import Bools, Floats
from hexpatrol.world.draws import Draws, Stream
from hexpatrol.world.scenario import Scenario


class Roster:
    """Who is present at each step. An agent whose first event is a join starts absent."""

    def __init__(self, scenario: Scenario) -> None:
        self.changes: dict[int, list[tuple[int, bool]]] = defaultdict(list)
        self._events: dict[int, list[tuple[int, bool]]] = defaultdict(list)
        events = [(event.step, event.agent, False) for event in scenario.fail]
        events += [(event.step, event.agent, True) for event in scenario.join]
        for step, agent, joins in sorted(events):
            self.changes[step].append((agent, joins))
            self._events[agent].append((step, joins))

    def events(self, agent: int) -> tuple[tuple[int, bool], ...]:
        """Each step at which the agent comes (True) or goes (False)."""
        return tuple(self._events.get(agent, ()))

    def present_since(self, agent: int, step: int) -> int | None:
        """The step at which the agent's present stay began, or None while it is absent."""
        events = self.events(agent)
        since = None if events and events[0][1] else 0
        for event_step, joins in events:
            if event_step <= step:
                since = (event_step if since is None else since) if joins else None
        return since


def drops_shared_data(scenario: Scenario) -> bool:
    return bool(scenario.message_loss or scenario.message_delay_steps or scenario.blackout)


def blacked_out(scenario: Scenario, step: int) -> bool:
    return any(blackout.start <= step < blackout.end for blackout in scenario.blackout)


def shared_data_arrives(scenario: Scenario, draws: Draws, sent_step: int) -> Bools:
    """For each row, whether the shared data of a step ever reaches it."""
    if blacked_out(scenario, sent_step):
        return np.zeros(len(draws), bool)
    if not scenario.message_loss:
        return np.ones(len(draws), bool)
    return draws.uniform(Stream.MESSAGE_LOSS, sent_step, 1)[:, 0] >= scenario.message_loss


def steady_wind_m_s(scenario: Scenario) -> tuple[float, float]:
    """Towards east and north."""
    source_rad = math.radians(scenario.wind_from_deg)
    return -scenario.wind_m_s * math.sin(source_rad), -scenario.wind_m_s * math.cos(source_rad)


def wind_m_s(scenario: Scenario, draws: Draws, step: int) -> Floats:
    """The drift of each row during a step, east and north."""
    steady = np.array(steady_wind_m_s(scenario))
    return steady + scenario.gust_m_s * draws.normal_pairs(Stream.GUST, step)


def position_error_m(scenario: Scenario, draws: Draws, step: int) -> Floats:
    return scenario.position_error_m * draws.normal_pairs(Stream.POSITION_ERROR, step)
