"""A ground station made of pymavlink alone, to ask things of an emulated vehicle."""

import math
import socket
from collections import Counter

import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.emulator.geodesy import Ground
from wire import DATUM_AMSL_M, GEOGRAPHY

ACCEPTED, TRY_LATER, DENIED, UNSUPPORTED, FAILED = range(5)
NAN = math.nan
GROUND = Ground(GEOGRAPHY.latitude_deg, GEOGRAPHY.longitude_deg, DATUM_AMSL_M)


class Station:
    """A bare ground station."""

    def __init__(self, wire):
        self.wire, [self.vehicle] = wire, wire.vehicles
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.connect(("127.0.0.1", int(self.vehicle.radio.connection.rpartition(":")[2])))
        self.socket.setblocking(False)
        self.write = self.socket.send
        self.mav = mavlink.MAVLink(self, 255, 190)
        self.last, self.counts, self.texts = {}, Counter(), []

    def run(self, seconds, each=lambda: None):
        for _ in range(round(seconds * 10)):
            each()
            self.wire.wait()
            try:
                while True:
                    for message in self.mav.parse_buffer(self.socket.recv(4096)):
                        if message.get_srcComponent() != 1:  # its camera
                            continue
                        self.last[message.get_type()] = message
                        self.counts[message.get_type()] += 1
                        if message.get_type() == "STATUSTEXT":
                            self.texts.append(message.text)
            except BlockingIOError:
                pass

    def answer(self, name):
        self.last.pop(name, None)
        self.run(0.3)
        return self.last.get(name)

    def command(self, number, *parameters, system=1):
        padded = [*parameters, *[0] * (7 - len(parameters))]
        self.mav.command_long_send(system, 1, number, 0, *padded)
        ack = self.answer("COMMAND_ACK")
        return ack and ack.result

    def ask(self, name):
        """One message of this kind, or None."""
        self.last.pop(name, None)
        self.command(512, getattr(mavlink, f"MAVLINK_MSG_ID_{name}"))
        return self.last.get(name)

    def beat(self, kind=mavlink.MAV_TYPE_GCS):
        self.mav.heartbeat_send(kind, 8, 0, 0, 4)

    def upload_fence(self, *shapes, frame=0):
        """A shape is its command and its corners, or its command, its centre and its radius."""
        items = []
        for command, *rest in shapes:
            size, points = (rest[1], rest[:1]) if command >= 5003 else (len(rest), rest)
            items += [(command, size, GROUND.to_e7(*point)) for point in points]
        self.mav.mission_count_send(1, 1, len(items), 1)
        for index, (command, size, place) in enumerate(items):
            assert self.answer("MISSION_REQUEST_INT").seq == index
            item = index, frame, command, 0, 0, size, 0, 0, 0, *place, 0
            self.mav.mission_item_int_send(1, 1, *item, 1)
        assert self.answer("MISSION_ACK").type == mavlink.MAV_MISSION_ACCEPTED

    def error_m(self, name="GLOBAL_POSITION_INT"):
        """How far east, north and up of the truth this message puts the vehicle."""
        message = self.ask(name)
        place = *GROUND.from_e7(message.lat, message.lon), message.alt / 1000 - DATUM_AMSL_M
        return [told - true for told, true in zip(place, self.vehicle.position, strict=True)]

    def stream(self, seconds, velocity=(0, 0, 0), frame=1, mask=3527, position=(0, 0, 0)):
        send = self.mav.set_position_target_local_ned_send
        self.run(seconds, lambda: send(0, 1, 1, frame, mask, *position, *velocity, *[0] * 5))

    def take_off(self):
        if self.vehicle.mode_name == "Hold":
            assert self.command(400, 1) == ACCEPTED
            assert self.command(22, 0, 0, 0, NAN, NAN, NAN, DATUM_AMSL_M + 10) == ACCEPTED
            self.run(8)
            self.stream(1.5)
            assert self.command(176, 1, 6) == ACCEPTED
        else:
            assert [self.command(176, 1, 4), self.command(400, 1)] == [ACCEPTED] * 2
            assert self.command(22, *[0] * 6, 10) == ACCEPTED
            self.run(8)
        assert self.vehicle.position[2] == pytest.approx(10, abs=1.5)
        return self

    @property
    def speed(self):
        return math.hypot(*self.vehicle.velocity[:2])
