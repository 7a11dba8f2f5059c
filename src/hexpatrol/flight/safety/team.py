"""What one vehicle has heard of the others."""

from dataclasses import dataclass

from hexpatrol.flight.beacon import ON_GROUND, SILENCE_S, Beacon, State
from hexpatrol.flight.link import NEVER
from hexpatrol.flight.motion import Point


@dataclass(slots=True)
class Peer:
    beacon: Beacon
    heard_s: float


class Team:
    def __init__(self, own_index: int, size: int) -> None:
        self._others = set(range(size)) - {own_index}
        self.peers: dict[int, Peer] = {}
        self.posts: dict[int, Point] = {}  # where each was last on station, until it is replaced
        self.last_takeoff_s = NEVER
        self.last_departure_s = NEVER

    def hear(self, beacon: Beacon, now_s: float) -> None:
        if beacon.agent not in self._others:
            return
        known = self.peers.get(beacon.agent)
        if known is None:
            self.peers[beacon.agent] = known = Peer(beacon, now_s)
        before = known.beacon
        if beacon.pose_age_s > before.pose_age_s + now_s - known.heard_s + SILENCE_S:
            # A restarted node knows less than we do: keep the last position that anyone had.
            age_s = before.pose_age_s + now_s - known.heard_s
            state = beacon.state if before.state in ON_GROUND else State.OVERRIDDEN
            beacon = beacon._replace(
                state=state,
                position=before.position,
                velocity=before.velocity,
                course=before.course,
                pose_age_s=age_s,
            )
        known.beacon, known.heard_s = beacon, now_s

        if beacon.state is State.TAKEOFF and before.state is not State.TAKEOFF:
            self.last_takeoff_s = now_s
            self.posts.pop(beacon.agent, None)
            if beacon.relieves is None and beacon.alarm is None:
                self.take_vacant_post(now_s)
        if before.on_duty and not beacon.on_duty:
            self.last_departure_s = now_s
        if beacon.on_station:
            self.posts[beacon.agent] = beacon.position[:2]
            if beacon.relieves is not None:
                self.posts.pop(beacon.relieves, None)

    def take_vacant_post(self, now_s: float) -> Point | None:
        """Where a vehicle that fills a vacancy should go. Nobody goes there after it."""
        heard = self.heard(now_s)
        taken = {b.agent for b in heard if b.on_duty} | {b.relieves for b in heard}
        vacant = next((agent for agent in self.posts if agent not in taken), None)
        return None if vacant is None else self.posts.pop(vacant)

    def heard(self, now_s: float, within_s: float = 3 * SILENCE_S) -> list[Beacon]:
        return [peer.beacon for peer in self.peers.values() if now_s - peer.heard_s <= within_s]

    def all_silent(self, now_s: float) -> bool:
        return all(now_s - peer.heard_s > SILENCE_S for peer in self.peers.values())

    def never_heard(self) -> list[int]:
        return sorted(self._others - self.peers.keys())
