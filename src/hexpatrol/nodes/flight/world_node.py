"""The world of a flight: it scores measured poses in real time, and tells the policies."""

import pathlib
from functools import partial
from typing import Any

import numpy as np
from std_msgs.msg import String

from hexpatrol.arrays import Floats
from hexpatrol.errors import UserError
from hexpatrol.experiments.wording import unseeable_lines
from hexpatrol.flight.alarms.messages import Callout
from hexpatrol.flight.beacon import UNKNOWN_AGE_S, Beacon
from hexpatrol.flight.link import NEVER
from hexpatrol.flight.measured import Heard, MeasuredWorld, PatrolEnd, Scorer
from hexpatrol.flight.operator.situation import AlarmNow, Situation, zones_now
from hexpatrol.nodes import topics
from hexpatrol.nodes.base import ERROR, OK, WARN, Health
from hexpatrol.nodes.flight import protocol
from hexpatrol.nodes.flight.alarm_desk import AlarmDesk
from hexpatrol.nodes.flight.base import FlightNode
from hexpatrol.nodes.flight.gate import PULSE_S
from hexpatrol.nodes.names import agent_name
from hexpatrol.nodes.patrol.broadcast import Broadcast
from hexpatrol.nodes.patrol.display import Display
from hexpatrol.nodes.patrol.intents import IntentListener
from hexpatrol.nodes.patrol.run_info import RunInfo
from hexpatrol.nodes.serialised import read_command
from hexpatrol.policies.intents import Intents
from hexpatrol.reports.flight_journal import CoverageJournal, read_flight_of
from hexpatrol.reports.flight_report import write_report
from hexpatrol.team.team import warm_up

_LISTEN_S = 2.0  # for another world, before announcing this one
_ALARM_PULSE_S = 0.2  # so that a responder can lose several, and not take itself for cut off
_SITUATION_S = 0.5


class FlightWorldNode(FlightNode):
    """Scores where the vehicles are. Its time starts when the first is on station."""

    def __init__(self, **placement: Any) -> None:
        super().__init__("world", **placement)
        self.run = run = self.flight.prepare()
        agents = run.scenario.agents
        self.world = MeasuredWorld(run.arena, run.scenario)
        self.scorer = Scorer(self.world, self._beacons)
        self.summary: dict[str, Any] | None = None
        self.report: pathlib.Path | None = None
        self.unanswered: set[int] = set()
        self.journal: CoverageJournal | None = None
        self._info = RunInfo.of(run, 0, self.flight.fleet.on_station)
        self._heard: dict[int, tuple[Beacon, float]] = {}
        self._end, self._stopped = PatrolEnd(), False
        self._intents: dict[int, Intents] = {}
        self._pulsed_s, self._stamp_ns = NEVER, 0
        self._callouts: tuple[Callout, ...] = ()  # in the last pulse
        self._late: list[str] = []  # the zones that are overdue now
        self._warm_up()
        if run.arena.lookout:
            for line in unseeable_lines(run.arena.omissions()):
                self.get_logger().warning(line)
        elif cells := len(self.flight.airspace.out_of_reach(run.arena)):
            self.get_logger().warning(
                f"{cells} of {len(run.arena.grid)} cells lie in the fence margin, where no "
                "drone goes. Use larger hexes, or a smaller fence_margin_m."
            )

        self._broadcast = Broadcast(self, run.arena, agents, agent_poses=False)
        self._display = Display(self, run.arena, agents, self.flight.fleet.on_station)
        self._display.prepare()  # or a console that attaches would hold up the scoring
        self.desk = AlarmDesk(self)
        self._situation = protocol.SITUATION.publisher(self)
        self.every(_SITUATION_S, self._tell_situation)
        self._pulse = protocol.PULSE.publisher(self)
        protocol.PULSE.subscribe(self, self._on_pulse)
        protocol.BEACONS.subscribe(self, self._on_beacon)
        topics.RUN.subscribe(self, self._on_run)
        for agent in range(agents):
            topics.CMD_VEL.subscribe(
                self, partial(self._on_command, agent), agent_name(agent), raw=True
            )
        self._listener = IntentListener(self, run.policies, self._on_intent)
        self.born_s = self.now_s()

    def _warm_up(self) -> None:
        """Compile and cache on the ground what would otherwise stall the first step in the air."""
        run = self.run
        world = warm_up(run.arena, run.scenario, run.policies, self.flight.fleet.on_station)
        world.place(world.positions_m)
        world.hold_tick()
        for watch in world.watches:
            watch.look(np.full((run.scenario.agents, 3), np.nan), world.time_s)

    def tick(self) -> None:
        now_s = self.now_s()
        if self.done or now_s - self.born_s < _LISTEN_S:
            return
        self.desk.dispatcher.tick(self._beacons(now_s), now_s)
        self._pulse_if_due(now_s)
        if self.journal is None:
            self._start_when_on_station(now_s)
        else:
            self._score_due_ticks(self.journal, now_s)

    def _pulse_if_due(self, now_s: float) -> None:
        callouts = self.desk.dispatcher.callouts
        tasks, before = (
            [(c.alarm, c.responder) for c in each] for each in (callouts, self._callouts)
        )
        if tasks == before and now_s - self._pulsed_s < (_ALARM_PULSE_S if tasks else PULSE_S):
            return
        if self._pulsed_s == NEVER:
            self._broadcast.publish_run(self._info)
        self._pulsed_s, self._callouts = now_s, callouts
        pulse = protocol.Pulse(
            self._info.run_id,
            self.flight.fingerprint,
            now_s - self.born_s,
            self.run.arena.rules.step_s,
            self.records_trouble(),
            callouts,
        )
        self._pulse.publish(protocol.encode(pulse))
        if self.journal is None:
            self._show()

    def _tell_situation(self) -> None:
        if self._pulsed_s == NEVER or not self._situation.get_subscription_count():
            return
        flight, dispatcher, now_s = self.flight, self.desk.dispatcher, self.now_s()
        alarms = [*dispatcher.open, *reversed(dispatcher.past)]
        situation = Situation(
            run_id=self._info.run_id,
            rehearsed=self.rehearsed,
            patrol_s=self.world.time_s if self.journal else None,
            ended=self._end.ended,
            stations=flight.fleet.on_station,
            pads_m=flight.airspace.pads,
            takeoff_battery=flight.fleet.limits.takeoff_battery,
            zones=zones_now(self.world.watch),
            alarms=[AlarmNow(**each.to_json(), age_s=now_s - each.raised_s) for each in alarms],
        )
        self._situation.publish(protocol.encode_situation(situation))

    def _start_when_on_station(self, now_s: float) -> None:
        if self.scorer.start(now_s):
            flight = self.flight
            conditions = self.rehearsed, flight.wind_m_s
            self.journal = CoverageJournal(flight.out, self.run, flight.fleet, *conditions)
            self.records.append(self.journal)
            self._ask()

    def _score_due_ticks(self, journal: CoverageJournal, now_s: float) -> None:
        step = self.world.step
        for scored in self.scorer.score_due_ticks(now_s):
            if scored is not None:
                journal.add(self.world.tick, *scored, self._end.ended)
            self._show()
        self._note_late_zones()
        if self.world.step != step:
            self._ask()

    def _note_late_zones(self) -> None:
        watch = self.world.watch
        late = watch.late if watch and not self._end.ended else []
        for name in late:
            if name not in self._late:
                self.get_logger().warning(f"{name} is late: some of it has waited past its limit")
        self._late = late

    def _beacons(self, now_s: float) -> Heard:
        return [(beacon, now_s - heard_s) for beacon, heard_s in self._heard.values()]

    def _yaws_rad(self) -> Floats:
        yaws_rad = np.zeros(self.run.scenario.agents)
        for agent, (beacon, _) in self._heard.items():
            yaws_rad[agent] = beacon.yaw
        return yaws_rad

    def _ask(self) -> None:
        self._stamp_ns = max(self.get_clock().now().nanoseconds, self._stamp_ns + 1)
        intents = self.scorer.hand_on(self._intents)
        self._broadcast.publish_state(self.world, self._stamp_ns, self._yaws_rad(), intents)
        self._intents = {}
        self.world.velocities_m_s[:] = 0
        self.unanswered = set(np.flatnonzero(self.world.present).tolist())
        self._broadcast.publish_observations(sorted(self.unanswered))

    def _show(self) -> None:
        positions_m = np.full((self.run.scenario.agents, 3), np.nan)
        for agent, (beacon, _) in self._heard.items():
            if beacon.pose_age_s < UNKNOWN_AGE_S:
                positions_m[agent] = beacon.position
        now_ns = self.get_clock().now().nanoseconds
        self._display.show(self.world, now_ns, self._yaws_rad(), positions_m)

    def _on_beacon(self, message: String) -> None:
        report = protocol.read_report(message.data)
        if report is not None and report.fingerprint == self.flight.fingerprint:
            self._heard[report.beacon.agent] = report.beacon, self.now_s()
            self._end.hear(report.node_id, report.beacon, self.now_s())

    def _on_pulse(self, message: String) -> None:
        pulse = protocol.read_pulse(message.data)
        if pulse is None or pulse.run_id == self._info.run_id:
            return
        if pulse.uptime_s > self.now_s() - self.born_s:
            self.give_up(
                f"a world is already running in {self.get_namespace()}: not starting a second"
            )

    def _on_run(self, message: String) -> None:
        """Policies follow the last run announced, so ours must have the last word."""
        if self.done or message.data == self._info.to_json():
            return
        if self._pulsed_s == NEVER:
            self.give_up(
                f"a world is already running in {self.get_namespace()}: not starting a second"
            )
        else:
            self.get_logger().error("another world has announced itself in this flight's namespace")
            self._broadcast.publish_run(self._info)

    def _on_command(self, agent: int, raw: bytes) -> None:
        stamp_ns, velocity_m_s = read_command(raw)
        if stamp_ns == self._stamp_ns:
            self.unanswered.discard(agent)
            self.world.velocities_m_s[0, agent] = np.nan_to_num(velocity_m_s)

    def _on_intent(self, agent: int) -> None:
        if intent := self._listener.intent(agent, self._stamp_ns):
            self._intents[agent] = intent

    def health(self) -> list[Health]:
        wanted, watching = self.flight.fleet.on_station, int(self.world.present.sum())
        level = WARN if self.journal and watching < wanted else OK
        values = {"step": self.world.step, "score": float(self.world.totals[0])}
        message = f"{watching} of {wanted} on station"
        if self._late:
            level, message = WARN, f"{message}. LATE: {', '.join(self._late)}"
        if trouble := self.records_trouble():
            level, message = ERROR, f"{message}. ALERT: {trouble}"
        return [Health(self.get_fully_qualified_name(), level, message, values)]

    def interrupt(self) -> None:
        self._stopped = True  # by an operator: a crash ends no patrol
        super().interrupt()

    def close(self) -> None:
        tick_s = self.run.arena.rules.tick_s
        self.desk.close()
        if self.journal is not None:
            tick = int((self.now_s() - self.scorer.started_s) / tick_s + 1e-6) + 1
            self.journal.end(tick, self._end.ended or self._stopped)
            try:
                if self.world.step:
                    self.summary, self.report = write_report(read_flight_of(self.journal.path))
                    self.get_logger().info(f"shift report: {self.report}")
            except UserError as error:
                self.give_up(
                    f"no shift report: {error}. To try again: hexpatrol fleet report "
                    f"{self.journal.path}"
                )
        super().close()
