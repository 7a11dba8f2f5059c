"""The messages of one vehicle: which are truly its own, and the record of them."""

import secrets
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.link import NEVER
from hexpatrol.flight.mavlink.codec import COMPONENT_ID, Codec
from hexpatrol.flight.mavlink.port import SETPOINT_IDS, Frame, Port
from hexpatrol.flight.mavlink.profiles import commander_id
from hexpatrol.flight.mavlink.tlog import Tlog
from hexpatrol.flight.mavlink.transports import Address

MEMORY_S = 3.0  # how long a conflict is reported after its last sign
MOVE_AFTER_S = 2.0  # of silence, before the vehicle may speak from a new address
_SETUP_SIGNING = 256  # carries a key
_USED = frozenset(
    {0, 22, 40, 44, 47, 51, 73, 77, 253}  # heartbeat, parameters, missions, acks, text
    | {1, 24, 29, 30, 33, 65, 74}  # status, GPS, pressure, attitude, position, RC, throttle
    | {108, 115}  # a simulator's true state
    | {193, 230, 242, 245}  # estimators, home, landed state
)
# A camera's pictures, information, settings, status and view, and a gimbal's manager and attitude.
PAYLOAD_IDS = frozenset({180, 263, 259, 260, 262, 271, 280, 285})
_PAYLOAD_TYPES = frozenset({mavlink.MAV_TYPE_CAMERA, mavlink.MAV_TYPE_GIMBAL})


class Channel:
    def __init__(self, port: Port, system_id: int, key: bytes | None, tlog: Tlog | None) -> None:
        self.port, self.system_id, self.own_id = port, system_id, commander_id(system_id)
        self.component_id = 1
        self.rejected_frames = 0  # for want of our signature
        self.vehicle_signs = False
        self.ids_heard: set[int] = set()  # of the autopilot's messages, used or not
        self.payload_messages: list[Any] = []  # of or about a gimbal or camera, last received
        self.codec = Codec(self.own_id, key)
        self.tlog = tlog
        self._inbox = port.subscribe(system_id, self.own_id)
        self._address: Address = None
        self._address_s = NEVER
        self._conflict, self._conflict_s = "", NEVER
        # Tells an echo of our heartbeat from that of another node with the same id.
        self._nonce = secrets.randbits(32)

    @property
    def target(self) -> tuple[int, int]:
        return self.system_id, self.component_id

    def conflict(self, now_s: float) -> str:
        return self._conflict if now_s - self._conflict_s < MEMORY_S else ""

    def receive(self, now_s: float) -> list[Any]:
        """The autopilot's new messages."""
        self.port.pump()
        messages, self.payload_messages = [], []
        while self._inbox:
            frame = self._inbox.popleft()
            if frame.system_id == self.own_id or frame.message_id in SETPOINT_IDS:
                self._watch_for_commander(frame, now_s)
                continue
            if self.tlog and frame.message_id != _SETUP_SIGNING:
                self.tlog.add(frame.data)
            if frame.component_id == self.component_id:
                self.ids_heard.add(frame.message_id)
            if self._is_of_payload(frame):
                if frame.address == self._address and (message := self.codec.decode(frame.data)):
                    self.payload_messages.append(message)
            elif frame.message_id in _USED and (message := self._accept(frame, now_s)):
                messages.append(message)
                if frame.message_id == mavlink.MAVLINK_MSG_ID_COMMAND_ACK:
                    self.payload_messages.append(message)  # the autopilot may drive them
        return messages

    def send(self, message: Any) -> None:
        frame = self.codec.encode(message)
        self.port.transport.write(frame, self._address)
        if self.tlog:
            self.tlog.add(frame)

    def send_command(
        self, command: int, *parameters: float, attempt: int = 0, component: int | None = None
    ) -> None:
        """For the autopilot, unless another `component` of the vehicle is named."""
        target = self.system_id, component or self.component_id
        padded = *parameters, *[0.0] * (7 - len(parameters))
        self.send(
            mavlink.MAVLink_command_long_message(*target, command, min(attempt, 255), *padded)
        )

    def send_heartbeat(self, posing_as: int = mavlink.MAV_TYPE_ONBOARD_CONTROLLER) -> None:
        kind = posing_as, mavlink.MAV_AUTOPILOT_INVALID
        self.send(
            mavlink.MAVLink_heartbeat_message(*kind, 0, self._nonce, mavlink.MAV_STATE_ACTIVE, 3)
        )

    def flush(self) -> None:
        if self.tlog:
            self.tlog.flush()

    def close(self) -> None:
        self.port.unsubscribe(self._inbox)
        if self.tlog:
            self.tlog.close()

    def _is_of_payload(self, frame: Frame) -> bool:
        """Such a frame says nothing of the autopilot, not even that it is alive."""
        if frame.message_id == 0:
            at = (10 if frame.data[0] == 0xFD else 6) + 4  # its type follows its custom_mode
            return not _PAYLOAD_TYPES.isdisjoint(frame.data[at : at + 1])
        answer = frame.message_id == mavlink.MAVLINK_MSG_ID_COMMAND_ACK
        return frame.message_id in PAYLOAD_IDS or (answer and frame.component_id != self.target[1])

    def _accept(self, frame: Frame, now_s: float) -> Any:
        if frame.message_id != 0 and frame.component_id != self.component_id:
            return None
        message = self.codec.decode(frame.data)
        if message is None:
            self.rejected_frames += 1
            return None
        if frame.message_id == 0:
            if message.autopilot == mavlink.MAV_AUTOPILOT_INVALID:
                return None  # another computer on the same vehicle
            self.component_id = frame.component_id
            self.vehicle_signs = frame.data[0] == 0xFD and bool(frame.data[2])
        if frame.address != self._address and now_s - self._address_s < MOVE_AFTER_S:
            self._note(f"a second vehicle has system id {self.system_id}", now_s)
            return None
        self._address, self._address_s = frame.address, now_s
        return message

    def _watch_for_commander(self, frame: Frame, now_s: float) -> None:
        if frame.message_id not in (0, *SETPOINT_IDS):
            return
        message, source = self.codec.decode(frame.data), (frame.system_id, frame.component_id)
        if message is None:
            return
        if frame.message_id == 0:
            if message.custom_mode != self._nonce:
                self._note(f"a second commander speaks as system {self.own_id}", now_s)
        elif message.target_system in (0, self.system_id) and source != (self.own_id, COMPONENT_ID):
            self._note(f"a second commander, system {frame.system_id}, sends set-points", now_s)

    def _note(self, conflict: str, now_s: float) -> None:
        self._conflict, self._conflict_s = conflict, now_s
