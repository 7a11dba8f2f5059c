import pytest

from hexpatrol.flight.emulator import Conditions
from station import Station
from wire import AUTOPILOTS, Wire, make_fleet


@pytest.fixture
def station_for():
    stations = []

    def make(autopilot, **conditions):
        stations.append(Station(Wire(make_fleet(autopilot), conditions=Conditions(**conditions))))
        return stations[-1]

    yield make
    for station in stations:
        station.socket.close()
        station.wire.emulator.close()


@pytest.fixture
def px4(station_for):
    return station_for("px4")


@pytest.fixture
def copter(station_for):
    return station_for("arducopter")


@pytest.fixture(params=AUTOPILOTS)
def either(station_for, request):
    return station_for(request.param)
