import pytest

from hexpatrol.nodes.flight.gate import Command, Gate

RUN, OTHER_RUN = 7, 8
EAST = (5.0, 0.0)


@pytest.fixture
def gate():
    made = Gate(lambda: made.now_s)
    made.now_s = 0.0
    made.hear_world(RUN, 3.0, same_setup=True)
    return made


def step(gate, stamp, *worlds):
    gate.now_s += 2.9
    for run in worlds or [RUN]:
        gate.hear_world(run, 3.0, same_setup=True)
    gate.hear_observation(RUN, stamp)
    return gate.hear_command(stamp, EAST)


def test_the_answer_to_the_newest_observation_passes_in_either_order(gate):
    assert step(gate, 1) == Command(EAST)
    assert gate.hear_command(2, EAST) is None
    assert gate.hear_observation(RUN, 2) == Command(EAST)


def test_an_old_or_late_answer_does_not(gate):
    step(gate, 1)
    gate.hear_observation(RUN, 2)
    assert gate.hear_command(1, EAST) is None
    gate.now_s += 3.1
    gate.hear_world(RUN, 3.0, same_setup=True)
    assert gate.hear_command(2, EAST) is None


def test_a_world_without_a_pulse_commands_nothing(gate):
    gate.hear_observation(OTHER_RUN, 1)
    assert gate.hear_command(1, EAST) is None


def test_a_second_world_stops_all_commands_until_it_is_gone(gate):
    assert step(gate, 1, RUN, OTHER_RUN) is None
    assert "two world nodes" in gate.objection()
    assert [step(gate, stamp) for stamp in (2, 3)] == [None, Command(EAST)]


def test_a_second_commander_stops_all_commands_until_it_is_gone(gate):
    step(gate, 1)
    assert gate.hear_command(1, EAST) is None
    for stamp in range(2, 8):
        assert step(gate, stamp) is None
        assert gate.hear_command(stamp, EAST) is None
    assert "two commanders" in gate.objection()
    assert [step(gate, stamp) for stamp in (8, 9, 10)] == [None, None, Command(EAST)]


def test_a_world_with_other_files_is_refused(gate):
    gate.hear_world(OTHER_RUN, 3.0, same_setup=False)
    assert "another site or fleet file" in gate.objection()


def test_a_route_joins_its_command_in_either_order(gate):
    route = [(10.0, 20.0)]
    assert step(gate, 1) == Command(EAST)
    assert gate.hear_route(1, route) == Command(EAST, route)
    assert step(gate, 2) is None
    assert gate.hear_route(2, route) == Command(EAST, route)
    assert gate.hear_route(2, route) is None
    assert gate.hear_route(3, route) is None
    assert step(gate, 3) == Command(EAST, route)
    assert step(gate, 4) is None
    assert step(gate, 5) == Command(EAST)
