"""Records a flight's topics. It has a process of its own, so a slow disk holds up no vehicle."""

from typing import Any

from hexpatrol.nodes import topics
from hexpatrol.nodes.bag import Bag, team_topics
from hexpatrol.nodes.flight import protocol
from hexpatrol.nodes.flight.attendant import Attendant
from hexpatrol.nodes.flight.plans import BagRole
from hexpatrol.nodes.settings import describe, pick


class BagNode(Attendant):
    """Writes a flight's topics to a bag, until its vehicles are down."""

    def __init__(self, **placement: Any) -> None:
        super().__init__("bag", describe(BagRole), **placement)
        role = pick(BagRole, self.given)
        own = [topics.ROUTE, topics.BATTERY_STATE] + [protocol.SAFE_CMD_VEL] * role.setpoints
        recorded = [*team_topics(role.vehicles), protocol.BEACONS, protocol.PULSE]
        recorded += [topic.of_agent(agent) for agent in range(role.vehicles) for topic in own]
        # A robot or a simulator may offer no more than best effort.
        others = {topics.CLOCK.name, *(topics.POSE.of_agent(a).name for a in range(role.vehicles))}
        recorded = [t._replace(qos=protocol.LOSSY) if t.name in others else t for t in recorded]
        self._bag = Bag(self, role.record, recorded, role.replace)

    def close(self) -> None:
        self._bag.close()
        super().close()
