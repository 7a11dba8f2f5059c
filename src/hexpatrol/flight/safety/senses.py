"""What is known of one's own vehicle at this moment."""

from hexpatrol.flight.fleet import Airframe, Limits
from hexpatrol.flight.link import NEVER, Clock, Telemetry, VehicleLink
from hexpatrol.flight.safety.battery import Battery
from hexpatrol.flight.safety.pose import PoseMonitor

HEARTBEAT_TIMEOUT_S = 4.0


class Senses:
    def __init__(self, link: VehicleLink, clock: Clock, airframe: Airframe, limits: Limits) -> None:
        self._link, self.clock, self._pose_timeout_s = link, clock, limits.pose_timeout_s
        self.seen = self.before = Telemetry()
        self.now_s = clock()
        self.elapsed_s = 0.0
        self.pose = PoseMonitor()
        self.battery = Battery(airframe, limits)
        self.silence_s = NEVER  # the last moment at which we were out of touch

    def update(self, flying: bool) -> None:
        self.before, self.seen = self.seen, self._link.poll()
        seen, now_s = self.seen, self.clock()
        self.now_s, self.elapsed_s = now_s, now_s - self.now_s
        self.pose.update(seen)
        self.battery.update(seen.battery, flying, now_s)
        if not seen.in_touch:
            self.silence_s = now_s

    @property
    def heard(self) -> bool:
        return self.now_s - self.seen.heard_s < HEARTBEAT_TIMEOUT_S

    @property
    def fresh(self) -> bool:
        """Its mode is known, and positions are arriving, true or not."""
        return self.seen.in_touch and self.now_s - self.seen.pose_s <= self._pose_timeout_s

    @property
    def doubt(self) -> str:
        """Why it cannot be steered by its position, if it cannot."""
        believed = self.fresh and self.now_s - self.pose.time_s <= self._pose_timeout_s
        return self.pose.fault or ("" if believed else "its position has expired")
