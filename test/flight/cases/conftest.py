"""Flights on the emulator or, with HEXPATROL_FLY_FIRMWARE set, on the autopilots' own SITL."""

import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from hexpatrol.flight.emulator import Conditions
from wire import make_fleet
from wired_patrol import Patrol


@pytest.fixture
def on_firmware():
    return bool(os.environ.get("HEXPATROL_FLY_FIRMWARE"))


@pytest.fixture
def stock(autopilot, on_firmware, request, record_property):
    """Stands vehicles with stock parameters on their pads, until they have a position."""
    program = os.environ.get(f"HEXPATROL_{autopilot.upper()}")
    if on_firmware:
        if not (program and (case := request.node.get_closest_marker("case"))):
            pytest.skip("needs the emulator, or the firmware's path")
        record_property("case", case.args[0])
        record_property("autopilot", autopilot)

    def stand(fleet=None, wind_m_s=Conditions().wind_m_s, **options):  # noqa: B008
        if on_firmware:
            options |= {"program": Path(program), "wind_m_s": wind_m_s}
        else:
            options["conditions"] = Conditions(wind_m_s=wind_m_s)
        patrol = cleanup.enter_context(Patrol(fleet or make_fleet(autopilot), **options))
        cleanup.callback(lambda: print(patrol.describe()))  # shown if the test fails
        patrol.await_positions()
        return patrol

    with ExitStack() as cleanup:
        yield stand


@pytest.fixture
def ready(stock):
    """The same after pre-flight has set their parameters and fence, each with its node."""
    return lambda *fleet, **options: stock(*fleet, **options).commission().start_nodes()


@pytest.fixture
def pair(ready, autopilot):
    """Faults strike vehicle 1, which has to come down through the layer of vehicle 0."""
    return ready(make_fleet(autopilot, autopilot)).start()


@pytest.fixture
def tell(record_property):
    """Adds a measured figure to the case's line of verdict."""
    return lambda text: record_property("measured", text)
