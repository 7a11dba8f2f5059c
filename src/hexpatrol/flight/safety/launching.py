"""From an operator's release to lift-off."""

from collections.abc import Callable

from hexpatrol.flight.beacon import WAITING, State
from hexpatrol.flight.link import STILL, Preflight, Request
from hexpatrol.flight.reasons import Code, Reason
from hexpatrol.flight.safety.drone import PLANNING_S, Drone
from hexpatrol.flight.safety.sortie import Goal

_GO_LIFETIME_S = 30.0


class Launching:
    def __init__(
        self, drone: Drone, preflight: Preflight, obstacles: Callable[[], list[str]]
    ) -> None:
        self._drone, self._preflight, self._obstacles = drone, preflight, obstacles

    def objections(self) -> list[str]:
        """Reasons for a no-go that need no pre-flight checks."""
        drone, problems = self._drone, list(self._obstacles())
        senses, needed = drone.senses, drone.limits.takeoff_battery
        if not senses.heard:
            problems.append("the vehicle is not heard")
        else:
            if senses.battery.charge < needed:
                problems.append(f"battery at {senses.battery.charge:.0%}, below {needed:.0%}")
            if senses.pose.failed or senses.now_s - senses.pose.time_s > 3:
                problems.append("it has no position yet")
        if drone.seen.conflict:
            problems.append(drone.seen.conflict)
        if unheard := [drone.fleet.vehicles[i].name for i in drone.team.never_heard()]:
            problems.append(f"no word yet from the node of {', '.join(unheard)}")
        return problems

    def guard(self) -> None:
        drone = self._drone
        seen = drone.seen
        if seen.armed or seen.airborne:
            drone.begin_sortie()
            drone.sortie.retired = Reason(Code.UNCHECKED)
            drone.stand_aside(Reason(Code.ARMED_BY_OTHERS))
            return
        if drone.senses.heard:
            drone.vouch(True)
        if drone.state not in WAITING:
            return
        if drone.state is not State.CHECKING and not drone.senses.heard:
            self.withdraw("the link went silent")
        elif seen.boots != drone.at_entry.boots:
            self.withdraw("the autopilot restarted")
        elif seen.mode_name != drone.senses.before.mode_name and not seen.mode_asked:
            self.withdraw(f"someone selected {seen.mode_name}")

    def withdraw(self, cause: str) -> None:
        self._drone.enter(State.GROUNDED, Reason(Code.RELEASE_WITHDRAWN, cause))

    def check(self) -> None:
        if self._has_go():
            self._drone.enter(State.STANDBY, Reason(Code.GO))
            self._drone.sortie.planned_s = self._drone.now_s

    def stand_by(self) -> None:
        drone = self._drone
        sortie = drone.sortie
        if drone.now_s - sortie.planned_s < PLANNING_S:
            return
        sortie.planned_s = drone.now_s
        if not any(beacon.on_duty for beacon in drone.team.heard(drone.now_s)):
            drone.team.posts.clear()  # they were those of a patrol that has ended
        sortie.way_up_clear = sortie.navigator.way_up_is_clear(drone.position, drone.now_s)
        call = sortie.rotation.call(drone.started, drone.now_s)
        if call and sortie.way_up_clear:
            drone.set_goal(Goal.PATROL, call.reason)
            sortie.relieves = call.relieves
            drone.enter(State.LAUNCH, call.reason)

    def launch(self) -> None:
        drone = self._drone
        sortie = drone.sortie
        if not (self._has_go() and sortie.rotation.may_take_off(drone.now_s)):
            return
        callout = sortie.callout
        if callout and sortie.rotation.lets_others_launch(
            callout.alarm, drone.waited_s, drone.now_s
        ):
            return
        if not sortie.navigator.way_up_is_clear(drone.position, drone.now_s):
            drone.enter(State.STANDBY, Reason(Code.WAY_UP_BLOCKED))
            return
        if sortie.relieves is None and not callout:
            sortie.post = drone.team.take_vacant_post(drone.now_s)
        drone.started, sortie.yaw = True, drone.seen.yaw
        sortie.navigator = drone.new_navigator()  # the checks have measured the link
        sortie.reserve = drone.senses.battery.reserve(0.0)
        drone.request(Request.TAKE_OFF)
        drone.enter(State.TAKEOFF, drone.reason)

    def take_off(self) -> None:
        drone = self._drone
        seen, pose = drone.seen, drone.senses.pose
        if seen.failure or pose.failed:
            drone.land_now(Reason(Code.TAKEOFF_FAILED, seen.failure or pose.fault))
        elif seen.pending is None and seen.airborne:
            drone.proceed()
            drone.sortie.spot = drone.pad  # the column that its team-mates expect it in
            drone.send(STILL)
        elif not drone.senses.heard:
            drone.abandon("the link went silent during take-off")

    def _has_go(self) -> bool:
        """Run the checks unless a go is recent. A no-go grounds the vehicle."""
        drone = self._drone
        sortie, problems = drone.sortie, []
        if drone.now_s - sortie.go_s > _GO_LIFETIME_S:
            if not sortie.checking:
                sortie.checking = True
                self._preflight.begin()
            if (verdict := self._preflight.verdict()) is None:
                return False
            problems, sortie.checking, sortie.go_s = verdict, False, drone.now_s
        if problems := [*problems, *self.objections()]:
            drone.enter(State.GROUNDED, Reason(Code.NO_GO, "; ".join(problems)))
        return not problems and not drone.senses.doubt
