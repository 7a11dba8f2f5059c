"""The dispatcher of alarms on the world node: its topics, and its journal."""

from functools import partial

from geometry_msgs.msg import PointStamped
from std_msgs.msg import String

from hexpatrol.errors import UserError
from hexpatrol.flight.alarms.alarm import FAILED, Alarm
from hexpatrol.flight.alarms.dispatcher import Dispatcher
from hexpatrol.flight.alarms.log import AlarmJournal
from hexpatrol.flight.alarms.messages import Source, Summons
from hexpatrol.flight.alarms.targets import find_target
from hexpatrol.nodes.flight import protocol
from hexpatrol.nodes.flight.base import FlightNode
from hexpatrol.nodes.names import MAP_FRAME
from hexpatrol.settings import validate


class AlarmDesk:
    def __init__(self, node: FlightNode) -> None:
        self._node, flight = node, node.flight
        flight.airspace.prepare()
        locate = partial(find_target, flight.site, flight.airspace, flight.arena.spots)
        self.dispatcher = Dispatcher(flight.fleet, locate, self._record)
        self._journal: AlarmJournal | None = None
        self._receipts = protocol.RECEIPTS.publisher(node)
        protocol.REQUESTS.subscribe(node, self._on_request)
        protocol.ALARM.subscribe(node, self._on_point)

    def close(self) -> None:
        self.dispatcher.close_down()
        if self._journal:
            self._journal.close()

    def _on_request(self, message: String) -> None:
        request = protocol.read_request(message.data)
        if request and (receipt := self.dispatcher.serve(request, self._node.now_s())):
            self._receipts.publish(protocol.encode_receipt(request.id, receipt))

    def _on_point(self, message: PointStamped) -> None:
        try:
            if (frame := message.header.frame_id) not in ("", MAP_FRAME):
                raise UserError(f"its frame is {frame!r:.60}, and must be '{MAP_FRAME}'")
            place = message.point.x, message.point.y
            summons = validate(Summons, {"place": place, "source": Source.TOPIC})
        except UserError as error:
            self._node.get_logger().error(f"ignoring an alarm: {error}", throttle_duration_sec=1.0)
        else:
            self.dispatcher.serve(summons, self._node.now_s())

    def _record(self, alarm: Alarm) -> None:
        node = self._node
        words = f"alarm {alarm.number} at {alarm.place}: {alarm.reason}"
        if alarm.stage in FAILED:
            node.get_logger().warning(words)
        else:
            node.get_logger().info(words)
        try:
            if self._journal is None:
                self._journal = AlarmJournal(node.flight.out)
                node.records.append(self._journal)
        except UserError as error:  # the alarm matters more than its record
            node.get_logger().error(str(error))
        else:
            self._journal.add(alarm, node.now_s() - node.born_s)
