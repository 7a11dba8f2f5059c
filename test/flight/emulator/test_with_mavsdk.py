"""The outside check: a client that we did not write flies the PX4 emulation."""

import threading
import time

import pytest

from hexpatrol.flight.emulator import EmulatedFleet
from wire import DATUM_AMSL_M, make_fleet

mavsdk = pytest.importorskip("mavsdk")

SPEEDUP = 4


def wait_for(condition, limit_s=60):
    deadline = time.monotonic() + limit_s
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def emulated():
    fleet = make_fleet({"autopilot": "px4", "connection": "udpin:127.0.0.1:14540"})
    emulator = EmulatedFleet(fleet, [(0, 0)], (47.4, 8.5), lambda: time.monotonic() * SPEEDUP)
    # MAVSDK streams by the wall clock, on a machine that may be busy.
    emulator.vehicles[0].parameters.update(COM_OF_LOSS_T=30.0, COM_DISARM_PRFLT=120.0)
    stop = threading.Event()

    def run():
        while not stop.wait(0.005):
            emulator.step()

    thread = threading.Thread(target=run)
    thread.start()
    yield emulator
    stop.set()
    thread.join()
    emulator.close()


def test_mavsdk_connects_arms_takes_off_flies_offboard_and_lands(emulated):
    from mavsdk.plugins.action import Action
    from mavsdk.plugins.offboard import Offboard, VelocityNedYaw
    from mavsdk.plugins.telemetry import FlightMode, Telemetry

    [vehicle] = emulated.vehicles
    kind = mavsdk.ComponentType.GROUND_STATION
    client = mavsdk.Mavsdk(mavsdk.Configuration.create_with_component_type(kind))
    try:
        # It only listens on loopback, and answers the address that it hears from.
        client.add_any_connection(vehicle.radio.connection.replace("udpin:", "udpin://"))
        system = client.first_autopilot(30)
        wait_for(lambda: system.autopilot_type() == mavsdk.Autopilot.PX4)
        action, offboard, telemetry = Action(system), Offboard(system), Telemetry(system)
        wait_for(lambda: telemetry.health().is_armable and telemetry.health().is_home_position_ok)

        action.set_takeoff_altitude(5.0)
        action.arm()
        action.takeoff()
        wait_for(lambda: vehicle.position[2] > 4 and telemetry.flight_mode() == FlightMode.HOLD)
        assert telemetry.in_air()
        assert telemetry.position().absolute_altitude_m == pytest.approx(DATUM_AMSL_M + 5, abs=2)

        offboard.set_velocity_ned(VelocityNedYaw(3.0, -2.0, 0.0, 90.0))
        wait_for(lambda: vehicle.heard["SET_POSITION_TARGET_LOCAL_NED"] > 10)
        offboard.start()
        wait_for(lambda: vehicle.position[1] > 9)
        assert vehicle.velocity == pytest.approx((-2, 3, 0), abs=0.5)
        wait_for(lambda: telemetry.flight_mode() == FlightMode.OFFBOARD)

        action.land()
        wait_for(lambda: not telemetry.armed())
        assert not (vehicle.airborne or vehicle.crashed)
    finally:
        client.destroy()
