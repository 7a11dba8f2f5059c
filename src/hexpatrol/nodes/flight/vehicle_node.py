"""One vehicle: its policy's commands in, through the safety layer, and out over its link."""

import gc
import secrets
from functools import partial
from typing import TYPE_CHECKING, Any

from nav_msgs.msg import Path
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import String
from std_srvs.srv import Trigger

from hexpatrol.errors import UserError
from hexpatrol.flight.beacon import ON_GROUND, SILENCE_S, Call, State
from hexpatrol.flight.link import NEVER, Preflight, VehicleLink
from hexpatrol.flight.payload.log import FootageLog
from hexpatrol.flight.reasons import Answer, Code, Event, Reason, refuse
from hexpatrol.flight.records import DECISIONS, Journal
from hexpatrol.flight.safety.drone import Decision
from hexpatrol.flight.safety.machine import SafetyMachine
from hexpatrol.nodes import topics
from hexpatrol.nodes.base import ERROR, OK, WARN, Health
from hexpatrol.nodes.flight import protocol
from hexpatrol.nodes.flight.base import FlightNode
from hexpatrol.nodes.flight.gate import Command, Gate
from hexpatrol.nodes.flight.names import VEHICLE_SERVICES
from hexpatrol.nodes.flight.robot import RobotTopics
from hexpatrol.nodes.flight.vehicle_state import VehicleState
from hexpatrol.nodes.messages import cloud_points, stamp_ns
from hexpatrol.nodes.names import split_agent_namespace
from hexpatrol.nodes.patrol import clouds
from hexpatrol.nodes.patrol.paths import path_points_m
from hexpatrol.nodes.serialised import read_command

if TYPE_CHECKING:  # it needs the flight extra
    from hexpatrol.flight.payload.recorder import Recorder

_BEACON_S = 0.18  # 5 Hz, on the next tick
_LISTEN_S = 1.5  # for another node of this vehicle, before speaking for it
_FAREWELL_S = 1.0  # so that team-mates hear that it is down
_NOT_READY_LOG_S = 15.0  # what it waits for changes often while the other nodes start
_TROUBLE = {
    State.BLIND: ERROR,
    State.FAILSAFE: ERROR,
    State.OVERRIDDEN: WARN,
    State.HOLD: WARN,
    State.GLITCH: WARN,
}
_open_ports: dict[str, Any] = {}  # vehicles on one connection share it within a process


class VehicleNode(FlightNode):
    """Flies the vehicle whose namespace, agent_N, it is started in."""

    def __init__(self, **placement: Any) -> None:
        super().__init__("vehicle", **placement)
        team, self._agent = split_agent_namespace(self.get_namespace())
        flight = self.flight
        self._names = tuple(vehicle.name for vehicle in flight.fleet.vehicles)
        if self._agent >= len(self._names):
            raise UserError(f"agent_{self._agent}: the fleet has only {len(self._names)} vehicles")
        self.name = self._names[self._agent]
        self._node_id = secrets.randbits(32)
        self._gate = Gate(self.now_s)
        self._objection = ""
        self._readiness: Reason | None = None
        self._beacon_s = NEVER
        self._rival_s = self._stranger_s = NEVER
        self._finished_s: float | None = None
        self._closing = False
        self._world_records_trouble = ""

        flight.airspace.prepare()
        self._state = VehicleState(self, flight)
        self._robot = robot = self._open_topics() if flight.backend == "topics" else None
        self._link, preflight = (robot.link, robot.link) if robot else self._open_mavlink()
        self._journal = Journal(flight.out, f"{self.name}.{DECISIONS}", vehicle=self.name)
        self.records.append(self._journal)
        self.machine = SafetyMachine(
            self._agent,
            flight.fleet,
            flight.airspace,
            self._link,
            preflight,
            self.now_s,
            self._log,
            self._obstacles,
        )
        self._recorder = None if robot else self._start_recorder()
        self.born_s = self._readiness_s = self.now_s()

        self._beacons = protocol.BEACONS.publisher(self, team)
        protocol.BEACONS.subscribe(self, self._on_beacon, team)
        protocol.PULSE.subscribe(self, self._on_pulse, team)
        topics.OBSERVATION.subscribe(self, self._on_observation)
        # With a queue of one, a second commander's answer could hide the first.
        commands = topics.CMD_VEL._replace(qos=topics.STREAM)
        self._commands = commands.subscribe(self, self._on_command, raw=True)
        topics.ROUTE.subscribe(self, self._on_route)
        for call in VEHICLE_SERVICES:
            self.create_service(Trigger, call.value, partial(self._on_call, call))
        if self.simulated_time:
            self.every(_BEACON_S, self._mind_simulator)
        if not self.rehearsed:
            gc.freeze()  # a full collection over all that start-up made would hold up set-points

    def _open_mavlink(self) -> tuple[VehicleLink, Preflight]:
        from hexpatrol.flight.connect import open_links

        flight = self.flight
        assert flight.site.frame is not None
        fleet, airspace, frame = flight.fleet, flight.airspace, flight.site.frame
        [(link, inspector)] = open_links(
            fleet, [self._agent], airspace, frame, self.now_s, flight.out, _open_ports
        )
        assert link.channel.tlog is not None
        self.records.append(link.channel.tlog.file)
        return link, inspector

    def _start_recorder(self) -> "Recorder":
        from hexpatrol.flight.mavlink.link import MavlinkLink
        from hexpatrol.flight.payload.recorder import Recorder

        assert isinstance(self._link, MavlinkLink)
        log = FootageLog(self.flight.out, self.name, self.now_s)
        self.records.append(log)
        return Recorder(self.machine, self._link, self.flight.fleet, log)

    def _open_topics(self) -> RobotTopics:
        airspace = self.flight.airspace
        vehicle = airspace.settled(self.flight.fleet).vehicles[self._agent]
        pad, ground_at = airspace.pads[self._agent], airspace.relief.surface_at
        timeout_s = self.flight.fleet.limits.pose_timeout_s
        return RobotTopics(self, vehicle, pad, self.now_s, ground_at, timeout_s)

    def _mind_simulator(self) -> None:
        """It may be slow, paused or gone, while operators and Ctrl-C keep to the real time."""
        assert self.simulated_time
        if self.simulated_time.stands_still:
            self.get_logger().warning("/clock stands still", throttle_duration_sec=30.0)
            self.done |= self._closing
        if self.now_s() - self.born_s >= _LISTEN_S:
            self._announce()

    def tick(self) -> None:
        now_s, machine = self.now_s(), self.machine
        if self.done or now_s - self.born_s < _LISTEN_S:
            return
        if trouble := self.records_trouble() or self._world_records_trouble:
            machine.alert(Reason(Code.NOT_RECORDING, trouble))
        before = machine.beacon
        beacon = machine.tick()
        if self._recorder:
            self._recorder.tick()
        self._state.publish(machine)
        news = beacon.state is not before.state or len(beacon.offers) > len(before.offers)
        if news or now_s - self._beacon_s >= _BEACON_S:
            self._beacon_s = now_s
            self._announce()
            self._note_objection()
        if self._closing and machine.finished:
            self._finished_s = self._finished_s or now_s
            self.done = now_s - self._finished_s > _FAREWELL_S

    def order(self, call: Call) -> Answer:
        if self.now_s() - self.born_s < _LISTEN_S:
            return refuse(Code.STARTING_UP)
        return self.machine.serve(call)

    def interrupt(self) -> None:
        self._closing = True
        self.machine.close_down()
        if not self.machine.finished:
            self.get_logger().warning(f"{self.name} is under way: this node stays until it is back")

    def close(self) -> None:
        self._link.close()
        _open_ports.pop(self.flight.fleet.vehicles[self._agent].connection or "", None)
        self._journal.close()
        if self._recorder:
            self._recorder.log.close()
        super().close()

    def health(self) -> list[Health]:
        beacon = self.machine.beacon
        level = WARN if beacon.code is Code.NO_GO else _TROUBLE.get(beacon.state, OK)
        values = {"vehicle": self.name, "battery": beacon.battery, "commands": self._objection}
        values["waits_for"] = beacon.waits_for
        message = f"{beacon.state.value}: {beacon.reason}"
        if beacon.alert:
            level, message = ERROR, f"{message}. ALERT: {beacon.alert}"
        return [Health(self.get_fully_qualified_name(), level, message, values)]

    def _obstacles(self) -> list[str]:
        problems = [self._gate.objection(), self._robot.trouble if self._robot else ""]
        if not self.count_publishers(self._commands.topic_name):
            problems.append("its policy node is not running, or is still planning")
        if self.now_s() - self._rival_s < 3 * SILENCE_S:
            problems.append("a second node speaks for this vehicle")
        if self.now_s() - self._stranger_s < 3 * SILENCE_S:
            problems.append("a team-mate's node has another site or fleet file")
        return [problem for problem in problems if problem]

    def _tell_readiness(self) -> Reason:
        """Until its first order, an operator needs to know whether one would be taken."""
        problems, now_s = self.machine.own_objections(), self.now_s()
        readiness = Reason(Code.NOT_READY, "; ".join(problems)) if problems else Reason(Code.READY)
        due = not problems or now_s - self._readiness_s > _NOT_READY_LOG_S
        if readiness != self._readiness and due and not self._closing:
            self._readiness, self._readiness_s = readiness, now_s
            self.get_logger().info(f"{self.name}: {readiness}")
        return readiness

    def _announce(self) -> None:
        beacon = self.machine.beacon
        if self._recorder and self._recorder.looks_away:
            beacon = beacon._replace(looks_away=True)
        if beacon.code is Code.UNORDERED:
            readiness = self._tell_readiness()
            beacon = beacon._replace(code=readiness.code, reason=str(readiness))
        report = protocol.Report(
            beacon,
            self._names,
            self.flight.fingerprint,
            self._node_id,
            self.now_s() - self.born_s,
            self.machine.telemetry.mode_name,
            self.machine.link_age_s,
            self.machine.gps_trouble,
        )
        self._beacons.publish(protocol.encode(report))

    def _on_beacon(self, message: String) -> None:
        report = protocol.read_report(message.data)
        if report is None or report.node_id == self._node_id:
            return
        if report.fingerprint != self.flight.fingerprint:
            self._stranger_s = self.now_s()
        elif report.beacon.agent != self._agent:
            self.machine.hear(report.beacon)
        else:
            self._rival_s = self.now_s()
            idle = self.machine.state in ON_GROUND or self.machine.state is State.OVERRIDDEN
            if idle and report.uptime_s > self.now_s() - self.born_s:
                self.give_up(f"{self.name} has a node already, and takes no second commander")

    def _on_pulse(self, message: String) -> None:
        if pulse := protocol.read_pulse(message.data):
            same_setup = pulse.fingerprint == self.flight.fingerprint
            self._gate.hear_world(pulse.run_id, pulse.step_s, same_setup)
            self.machine.step_s = self._gate.step_s
            self._world_records_trouble = str(pulse.records_trouble)
            if same_setup:
                self.machine.hear_alarms(pulse.callouts)

    def _on_observation(self, cloud: PointCloud2) -> None:
        try:
            run_id = int(cloud_points(cloud, clouds.OBSERVATION)["run"][0])
        except (IndexError, ValueError):
            return
        self._propose(self._gate.hear_observation(run_id, stamp_ns(cloud)))

    def _on_command(self, raw: bytes) -> None:
        self._propose(self._gate.hear_command(*read_command(raw)))

    def _on_route(self, path: Path) -> None:
        route = [(x, y) for x, y in path_points_m(path).tolist()]
        self._propose(self._gate.hear_route(stamp_ns(path), route))

    def _propose(self, command: Command | None) -> None:
        if command is not None:
            self.machine.propose(*command.velocity, command.route)

    def _on_call(self, call: Call, _: Trigger.Request, reply: Trigger.Response) -> Any:
        answer = self.order(call)
        reply.success, reply.message = answer.accepted, protocol.answer_text(answer)
        return reply

    def _note_objection(self) -> None:
        objection = self._gate.objection()
        if objection != self._objection and self.machine.state not in ON_GROUND:
            code = Code.IGNORING_POLICY if objection else Code.OBEYING_POLICY
            at, text = self.machine.beacon, str(Reason(code, objection))
            self._log(
                Decision(
                    self.now_s(), at.state, Event.COMMANDS, text, at.position, at.battery, code
                )
            )
        self._objection = objection

    def _log(self, decision: Decision) -> None:
        self._journal.write(
            time_s=round(decision.time_s - self.born_s, 2),
            state=decision.state.value,
            event=decision.event.value,
            order=decision.order.value if decision.order else None,
            code=decision.code.key,
            reason=decision.reason,
            position=[round(value, 1) for value in decision.position],
            battery=round(decision.battery, 3),
        )
        if decision.event in (Event.STATE, Event.COMMANDS):
            self.get_logger().info(f"{self.name}: {decision.state.value}: {decision.reason}")
        elif decision.event in (Event.AUTOPILOT, Event.FAILSAFE):
            self.get_logger().warning(f"{self.name}: {decision.event.value}: {decision.reason}")
        elif decision.event is Event.ALERT:
            self.get_logger().error(f"{self.name}: ALERT: {decision.reason}")
