"""A patrol of point masses on a small site with a no-fly zone and a named gate."""

from hexpatrol.experiments.run import prepare
from hexpatrol.flight.beacon import State
from hexpatrol.flight.fleet import Airframe
from hexpatrol.flight.layout import made_up_fleet
from hexpatrol.simulation.patrol import FlownPatrol
from hexpatrol.world.scenario import load_scenario
from site_drawings import box, feature, geojson, save

GATE = "<b>Gate</b> =1"


def write_yard(folder):
    shed = feature(box(-25, -20, 25, 70), name="Shed", role="no_fly")
    gate = feature(box(60, 50, 90, 80), name=GATE, revisit_s=600)
    return save(folder / "yard.geojson", geojson(feature(box(-100, -90, 100, 90)), shed, gate))


def small_patrol(folder, stations=3, spares=0, endurance_s=1200, started=True):
    scenario = load_scenario(site=write_yard(folder), policy="greedy", agents=stations + spares)
    run = prepare(scenario)
    airframe = Airframe(endurance_s=endurance_s)
    fleet = made_up_fleet(run.arena.area, scenario.agents, spares, airframe=airframe)
    patrol = FlownPatrol.of(run.arena, scenario, run.policies, fleet, 86_400, 0, (0, 0))
    if started:
        patrol.crew.start()
        assert patrol.run(120, lambda: states(patrol).count(State.PATROL) == stations)
        patrol.run(10)
    return patrol


def states(patrol):
    return [machine.state for machine in patrol.machines.values()]
