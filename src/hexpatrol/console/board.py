"""All that the console knows of a flight, and the snapshots of it that pages show.

Its memory is bounded: of everything, it keeps the newest, or a fixed number.
"""

import math
import secrets
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import shapely

from hexpatrol.console.alerts import Alerts, Key, flight_causes, vehicle_causes
from hexpatrol.console.backdrop import Picture
from hexpatrol.console.chart import Chart
from hexpatrol.console.chores import chores, preflight
from hexpatrol.flight.beacon import ON_GROUND, State
from hexpatrol.flight.link import NEVER, Clock
from hexpatrol.flight.motion import Point
from hexpatrol.flight.operator.client import Transport
from hexpatrol.flight.operator.situation import Situation
from hexpatrol.flight.operator.status import STALE_S, Heard, VehicleStatus, vehicle_status
from hexpatrol.sites.places import place_words

TRAIL_POINTS, TRAIL_STEP_M = 40, 4.0
MAX_ROUTE_POINTS = 20
_GROUND_STALE_S = 5.0  # the world sends it every second, or less often for a very large site


def _rounded(points: Any) -> list[Point]:
    return [(round(x, 1), round(y, 1)) for x, y in points if math.isfinite(x + y)]


class Board:
    def __init__(self, fleet: Transport, clock: Clock) -> None:
        self._fleet, self._clock = fleet, clock
        self._id = secrets.token_hex(4)  # a page that outlasts a restart loads its pictures again
        self.alerts = Alerts()
        self.chart: Chart | None = None
        self.ground: Picture | None = None
        self._situation: Situation | None = None
        self._situation_s = self._ground_s = NEVER
        self._charts = self._grounds = 0
        self._trails: dict[int, deque[Point]] = defaultdict(partial(deque, maxlen=TRAIL_POINTS))
        self._routes: dict[int, list[Point]] = {}

    def show_chart(self, chart: Chart) -> None:
        self.chart, self._charts = chart, self._charts + 1

    def hear_situation(self, situation: Situation) -> None:
        self._situation, self._situation_s = situation, self._clock()

    def hear_ground(self, picture: Picture) -> None:
        self._grounds += picture != self.ground
        self.ground, self._ground_s = picture, self._clock()

    def hear_route(self, agent: int, route_m: Sequence[Point]) -> None:
        self._routes[agent] = _rounded(route_m[:MAX_ROUTE_POINTS])

    def snapshot(self) -> dict[str, Any]:
        """Call this several times a second: it also notes the trails and the alerts."""
        now_s, names, situation = self._clock(), self._fleet.names, self._situation
        heard = list(map(self._fleet.heard, range(len(names))))
        statuses = [vehicle_status(*each, now_s) for each in zip(names, heard, strict=True)]
        live = situation is not None and now_s - self._situation_s <= STALE_S
        self._raise_alerts(statuses, heard, live)
        started = any(
            s.state and h and h.beacon.started for s, h in zip(statuses, heard, strict=True)
        )
        scored = situation and situation.patrol_s is not None
        ground = self.ground and {"version": self._grounds, "bounds_m": self.ground.bounds_m}
        return {
            "console": self._id,
            "chart": self._charts,
            "world": situation and situation.model_dump(mode="json") | {"live": live},
            "ground": ground
            if live and scored and now_s - self._ground_s < _GROUND_STALE_S
            else None,
            "drones": [self._drone(agent, s, heard[agent]) for agent, s in enumerate(statuses)],
            "chores": chores(statuses, situation, started, self._place_words) if situation else [],
            "alerts": self.alerts.to_json(),
        }

    @property
    def _place_words(self) -> Callable[[float, float], str]:
        return partial(place_words, self.chart.site.frame if self.chart else None)

    def _raise_alerts(
        self, statuses: Sequence[VehicleStatus], heard: Sequence[Heard | None], live: bool
    ) -> None:
        causes: dict[Key, str] = {}
        for status, last in zip(statuses, heard, strict=True):
            causes.update(vehicle_causes(status, last.beacon) if last else ())
        if self._situation:
            causes.update(flight_causes(self._situation))
            if not live and self._situation.patrol_s is not None:
                causes["world", "silent"] = (
                    "The world node is silent: coverage and alarms are unknown"
                )
        if self.chart and self.chart.trouble:
            causes["chart", "trouble"] = self.chart.trouble
        self.alerts.update(causes)

    def _drone(self, agent: int, status: VehicleStatus, heard: Heard | None) -> dict[str, Any]:
        trail, position_m = self._trails[agent], status.position_m
        if status.state in ON_GROUND:
            trail.clear()
        elif position_m and (not trail or math.dist(trail[-1], position_m[:2]) >= TRAIL_STEP_M):
            trail.extend(_rounded([position_m[:2]]))
        (verdict, problems), patrols = preflight(status), status.state is State.PATROL
        return status._asdict() | {
            "code": status.code.key,
            "live": bool(status.state) and (status.pose_age_s or 0) <= STALE_S,
            "parked": status.state in ON_GROUND,
            "yaw": heard.beacon.yaw if heard else 0.0,
            "trail_m": list(trail),
            "route_m": self._route_m(agent, position_m[:2]) if position_m and patrols else [],
            "preflight": verdict,
            "problems": problems,
        }

    def _route_m(self, agent: int, here_m: Point) -> list[Point]:
        """As far as it is flown straight. A line across a no-fly zone would alarm anyone."""
        if not (self.chart and (route_m := self._routes.get(agent))):
            return []
        legs = shapely.linestrings(list(pairwise([here_m, *route_m])))
        straight = shapely.covers(self.chart.open_ground, legs)
        return route_m[: [*straight, False].index(False)]
