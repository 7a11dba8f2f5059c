"""The bookkeeping of lock-step: who has answered, whom to wait for, and who missed what."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any


class Turns:
    """An agent that misses a deadline is not waited for again until it is heard from."""

    def __init__(self, start_deadline_s: float, action_deadline_s: float) -> None:
        self._start_deadline_s = start_deadline_s
        self._action_deadline_s = action_deadline_s
        self.stamp_ns = -1
        self.answers: dict[int, Any] = {}
        self.unanswered: set[int] = set()
        self.awaited: set[int] = set()
        self.silent: set[int] = set()
        self.invalid: set[int] = set()
        self.faults: dict[int, Counter[str]] = defaultdict(Counter)
        self._started: set[int] = set()
        self._acted: set[int] = set()
        self._quiet_s = 0.0

    def begin_episode(self) -> None:
        self.faults.clear()
        self._started.clear()
        self._acted.clear()

    def open(self, stamp_ns: int, agents: Iterable[int]) -> None:
        self.stamp_ns = stamp_ns
        self.answers = {}
        self.unanswered = set(agents)
        self.awaited = self.unanswered - self.silent
        self._quiet_s = 0.0

    def answer(self, agent: int, stamp_ns: int, value: Any) -> None:
        """`value` is None for an answer that cannot be used. Any answer is a sign of life."""
        self.silent.discard(agent)
        if agent not in self.unanswered:
            return
        if stamp_ns != self.stamp_ns:
            self.awaited.add(agent)
            return
        self._quiet_s = 0.0  # agents that share a core answer one after another
        self._started.add(agent)
        self.unanswered.remove(agent)
        self.awaited.discard(agent)
        self.answers[agent] = value

    def wait(self, duration_s: float) -> None:
        self._quiet_s += duration_s
        for agent in list(self.awaited):
            started = agent in self._started
            if self._quiet_s > (self._action_deadline_s if started else self._start_deadline_s):
                self.awaited.remove(agent)
                self.silent.add(agent)
                self._started.add(agent)

    def close(self) -> dict[int, Any]:
        """The usable answers. Everyone else hovers, and has that counted."""
        self.invalid -= self.answers.keys()
        self.invalid.update(agent for agent, value in self.answers.items() if value is None)
        for agent in self.unanswered:
            self.faults[agent]["missed"] += 1
        for agent in self.invalid & self.answers.keys():
            self.faults[agent]["invalid"] += 1
        self.unanswered, self.awaited = set(), set()
        usable = {agent: value for agent, value in self.answers.items() if value is not None}
        self._acted.update(usable)
        return usable

    @property
    def never_acted(self) -> list[int]:
        """Those who were asked in this episode, and gave no usable answer."""
        return sorted(self.faults.keys() - self._acted)

    @property
    def missed_actions(self) -> int:
        return sum(faults.total() for faults in self.faults.values())
