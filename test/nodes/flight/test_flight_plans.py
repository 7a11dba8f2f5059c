import pytest
import yaml

from hexpatrol.errors import UserError
from hexpatrol.nodes.flight.plans import plan_flight, read_flight
from hexpatrol.nodes.flight.relay.keys import make_keys
from hexpatrol.nodes.process import network
from hexpatrol.resources import config_dir


@pytest.fixture
def options(tmp_path):
    data = yaml.safe_load((config_dir() / "fleets" / "example.yaml").read_text())

    def make(first_vehicle=(), **changes):
        path = tmp_path / "fleet.yaml"
        vehicles = [data["vehicles"][0] | dict(first_vehicle), *data["vehicles"][1:]]
        path.write_text(yaml.safe_dump(data | {"vehicles": vehicles}))
        files = {"fleet": str(path), "out": str(tmp_path / "out")}
        return {"site": "example", "terrain": "flat"} | files | changes

    return make


def started(plan):
    return sorted(name for process in plan.processes for name in process.node_names)


def test_a_flight_has_its_own_namespace_and_outlives_any_one_node(options):
    plan = plan_flight(options())
    agents = [f"/flight/agent_{k}/{node}" for k in range(4) for node in ("policy", "vehicle")]
    assert started(plan) == [*agents, "/flight/fleet", "/flight/world"]
    assert not any(process.essential for process in plan.processes)


def test_a_drones_own_computer_and_the_ground_station_split_the_nodes(options, tmp_path):
    make_keys(keys := tmp_path / "fleet.keys")
    onboard = plan_flight(options(vehicle="bravo", keys=keys, network="true"))
    ground = plan_flight(options(external="bravo", keys=keys))
    assert started(onboard) == [
        "/flight/agent_1/policy",
        "/flight/agent_1/vehicle",
        "/flight/relay",
    ]
    assert {*started(onboard), *started(ground)} == {
        *started(plan_flight(options())),
        "/flight/relay",
    }
    assert not onboard.reach.network
    with pytest.raises(UserError, match="Did you mean 'bravo'"):
        plan_flight(options(vehicle="brave", keys=keys))


@pytest.mark.parametrize("middleware", ["rmw_cyclonedds_cpp", "rmw_zenoh_cpp"])
def test_no_flight_starts_on_a_middleware_that_listens_everywhere(options, monkeypatch, middleware):
    monkeypatch.setattr(network, "_middleware", lambda: middleware)
    with pytest.raises(UserError, match=middleware):
        network.require_isolation()
    monkeypatch.setenv("RMW_IMPLEMENTATION", middleware)
    with pytest.raises(UserError, match="RMW_IMPLEMENTATION=rmw_fastrtps_cpp"):
        plan_flight(options())


def test_vehicles_on_one_port_share_a_process(options):
    plan = plan_flight(options({"connection": "udpin:127.0.0.1:14541"}))
    assert [len(p.namespaces) for p in plan.processes if p.executable == "vehicle"] == [2, 1, 1]


def test_the_fingerprint_ignores_the_connection_and_nothing_that_keeps_drones_apart(options):
    usual = read_flight(options()).fingerprint
    assert read_flight(options({"connection": "serial:/dev/ttyS1:921600"})).fingerprint == usual
    assert read_flight(options({"altitude_m": 19})).fingerprint != usual


@pytest.mark.parametrize(
    ("vehicle", "changes", "message"),
    [
        ({}, {"use_sim_time": "True"}, "real time"),
        ({}, {"fleet": ""}, "give the fleet file"),
        ({}, {"backend": "mavros"}, "'mavlink' or 'topics'"),
        ({}, {"terrain": ""}, "terrain:=flat"),
        ({}, {"site": ""}, "need an area file"),
        ({}, {"speed": "9"}, "above alpha's max_speed_m_s"),
        ({}, {"vehicle": "bravo"}, "keys:=FILE"),
        ({}, {"network": "true"}, "hexpatrol fleet keys"),
        ({}, {"keys": "/nonexistent"}, "No such file"),
        ({}, {"record": "/"}, "not a bag"),
        ({"robot": {"cmd_vel": "cmd_vel"}}, {}, "hexpatrol itself uses"),
        ({"robot": {"odom": "my odom"}}, {}, "no ROS topic name"),
        ({"robot": {"drive": "differential"}}, {}, "altitude_m: 0"),
        ({"connection": None}, {}, "alpha: connection is needed"),
        ({"altitude_m": 0}, {}, "topics backend"),
        ({"pad": {"lat": -3.62, "lon": 52.41}}, {}, "Check the pad's lat and lon"),
    ],
)
def test_a_bad_flight_is_refused_before_any_node_starts(options, vehicle, changes, message):
    with pytest.raises(UserError, match=message):
        plan_flight(options(vehicle, **changes))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("rehearse --agents 2", "--site"),
        ("rehearse --site example --agents 15", "ceiling"),
        ("rehearse --site example --autopilot plane", "'px4' or 'arducopter'"),
        ("rehearse --site example --duration -1", "duration"),
        ("rehearse --site example --speedup nan", "speedup"),
        ("rehearse --site example --sitl /nonexistent", "/nonexistent does not exist"),
        ("rehearse --site example --wind -1", "wind"),
        ("fleet kill alpha --confirm bravo", "nothing was killed"),
        ("fleet release", "name the vehicles"),
        ("fleet report /nonexistent", "No such file"),
    ],
)
def test_a_bad_command_says_why(hexpatrol, words, message):
    outcome = hexpatrol(*words.split())
    assert outcome.status == 2
    assert message in outcome.err


def test_a_console_is_checked_before_anything_starts(options):
    pytest.importorskip("aiohttp")
    plan = plan_flight(options(console="true", console_port="8765"))
    [console] = (process for process in plan.processes if process.executable == "console")
    assert (console.parameters, console.essential) == ({"port": "8765"}, False)
    for changes, words in (
        ({"console_port": "8765"}, "needs console:=true"),
        ({"console": "true", "console_host": "0.0.0.0"}, "needs TLS"),
        ({"console": "true", "console_orthophoto": "missing.tif"}, "not a file"),
        ({"console": "true", "console_tiles": "https://a.example/{z}"}, "give an address"),
    ):
        with pytest.raises(UserError, match=words):
            plan_flight(options(**changes))
