"""How far a page of the console is behind 30 drones on 10,000 cells, and whether memory grows.

The delay is measured in Chromium, against a rehearsal in real time. For the memory, what that
rehearsal's drones said is then played to a console again and again, at one snapshot for each
simulated second, with an alarm every minute and the page still open.
"""

import argparse
import re
import tempfile
import time
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import psutil
from harness import Scoreboard

from hexpatrol.console.backdrop import overdue_picture
from hexpatrol.console.board import Board
from hexpatrol.console.chart import Chart
from hexpatrol.console.orders import OrderQueue
from hexpatrol.console.server import Server
from hexpatrol.console.settings import ConsoleSettings
from hexpatrol.flight.alarms.alarm import Stage
from hexpatrol.flight.beacon import State
from hexpatrol.flight.deployment import made_up_arena
from hexpatrol.flight.fleet import Airframe, Limits
from hexpatrol.flight.layout import first_of, fullest_fleet
from hexpatrol.flight.operator.client import DirectTransport, FleetClient
from hexpatrol.flight.operator.situation import AlarmNow, Situation, zones_now
from hexpatrol.flight.operator.status import Heard
from hexpatrol.nodes.flight.plans import Flight
from hexpatrol.nodes.flight.rehearsal import (
    Rehearsal,
    console_process,
    enter_private_domain,
    rehearsing,
)
from hexpatrol.nodes.patrol.idleness import IdlenessGrid
from hexpatrol.world.ground.camera import Camera
from hexpatrol.world.scenario import load_scenario

if TYPE_CHECKING:
    from browsers import Browser

DRONES, HALF_M, HEX_M = 30, 935, 20
MEGABYTE, FLAT_MB = 1e6, 5
# Notes what each state holds, once the page has painted it.
NOTE_PAINTS = """(window.paints = [], ((json) => (Response.prototype.json = async function () {
  const state = await json.call(this);
  if (state?.drones) requestAnimationFrame(() => setTimeout(() =>
    paints.push([Date.now() / 1000, state.drones.map((drone) => drone.position_m)])));
  return state;
}))(Response.prototype.json), 0)"""


def large_flight(folder: Path) -> Flight:
    from flight_graph import write_site

    site = write_site(folder, HALF_M)
    scenario = load_scenario(
        site=site, hex_size_m=HEX_M, policy="greedy", revisit=600, ceiling_m=300
    )
    arena, airframe = (
        made_up_arena(scenario),
        Airframe(endurance_s=3600, battery_cells=4, camera=Camera(resolution_m=0.2)),
    )
    limits = Limits(ceiling_m=300, takeoff_interval_s=1)
    fleet = first_of(fullest_fleet(arena.ground, arena.area, airframe, limits, 30), DRONES, 0)
    fleet = fleet.model_copy(update={"datum_amsl_m": 0.0})
    return Flight.of(scenario, fleet, "mavlink", folder / "records")


def measure_delay(
    rehearsal: Rehearsal, browser: "Browser", link: str, seconds: float, board: Scoreboard
) -> list[list[Heard]]:
    """Returns what the drones said, once a second."""
    machines, said = list(rehearsal.machines.values()), []
    rehearsal.crew.start()
    assert rehearsal.run(900, lambda: all(each.state is State.PATROL for each in machines))
    rehearsal.speedup, made_s = 1, {}
    with browser.page(link) as page:
        rehearsal.run(10)
        page.value(NOTE_PAINTS)
        start_s = time.time()
        for tick in range(round(10 * seconds)):
            before_s = time.time()
            rehearsal.tick()
            for machine in machines:
                made_s.setdefault(machine.beacon.position, before_s)
            if tick % 10 == 0:
                said.append([rehearsal.crew.transport.heard(agent) for agent in range(DRONES)])
        end_s, paints = time.time(), page.value("paints")
        assert page.value('one("canvas.ground").width')
    # What is on the screen is oldest just before it is replaced.
    ages_s = [
        replaced_s - min(made_s.get(tuple(position), start_s) for position in positions)
        for (shown_s, positions), (replaced_s, _) in pairwise(paints)
        if start_s + 1 < shown_s < end_s
    ]
    cells, pace = len(rehearsal.flight.arena.grid), seconds / (end_s - start_s)
    board.add(
        "Drones, cells, and the rehearsal's pace",
        f"{DRONES}, {cells:,}, {pace:.2f}",
        "1",
        pace > 0.95,
    )
    board.add(
        "Age of the oldest drone on the screen: median, and greatest",
        f"{np.median(ages_s):.2f} s, {max(ages_s):.2f} s",
        "under 1 s",
        max(ages_s) < 1,
    )
    return said


def measure_memory(
    rehearsal: Rehearsal, browser: "Browser", said: list[list[Heard]], hours: int, board: Scoreboard
) -> None:
    flight, world, now = rehearsal.flight, rehearsal.world.world, [0]
    there_and_back = said + said[::-1]

    def heard(agent: int) -> Heard:
        return there_and_back[now[0] % len(there_and_back)][agent]._replace(time_s=now[0])

    transport = DirectTransport(rehearsal.crew.client.names, rehearsal.order, heard)
    console, settings = Board(transport, lambda: now[0]), ConsoleSettings()
    console.show_chart(Chart(flight.site, flight.arena.lookout, settings))
    grid = IdlenessGrid(flight.arena, DRONES).of(world)
    percents = np.reshape(grid.data, (grid.info.height, -1))
    pictures = [overdue_picture(np.roll(percents, k), flight.site.area.bounds) for k in range(50)]
    fixed = {"run_id": 1, "rehearsed": True, "ended": False, "takeoff_battery": 0.6}
    fixed |= {"stations": DRONES, "pads_m": flight.airspace.pads, "zones": zones_now(world.watch)}
    alarm = dict.fromkeys(("place", "code", "reason"), "drill") | {"stage": Stage.WATCHING}
    alarm |= dict.fromkeys(("age_s", "response_s", "watch_s", "watched_s"), 1) | {"in_view": True}
    orders = OrderQueue(FleetClient(transport, time.monotonic, time.monotonic), console.alerts)
    sizes_mb = []
    with (
        closing(Server(settings, console, orders)) as server,
        browser.page(f"{server.address}#{server.secrets.operator}") as page,
    ):
        for now[0] in range(1, 3600 * hours + 1):
            number, spot = now[0] // 60, (now[0] // 60 % 500, 0)
            alarms = [AlarmNow(alarm=number, spot_m=spot, post_m=spot, **alarm)]
            console.hear_situation(Situation(patrol_s=now[0], alarms=alarms, **fixed))
            picture = pictures[now[0] % len(pictures)]
            console.hear_ground(picture._replace(content=bytes(bytearray(picture.content))))
            server.publish(console.snapshot())
            if now[0] < 100:
                time.sleep(0.1)  # while the page loads its map
            if now[0] % 3600 == 0:
                heap = page.value("(gc(), performance.memory.usedJSHeapSize)")
                sizes_mb.append(np.divide([psutil.Process().memory_info().rss, heap], MEGABYTE))
        assert "on patrol" in page.text("#summary")
    for what, grown_mb in zip(("console", "page's heap"), sizes_mb[-1] - sizes_mb[0], strict=True):
        label = f"Growth of the {what}, from hour 1 to hour {hours}"
        board.add(label, f"{grown_mb:+.1f} MB", f"under {FLAT_MB} MB", grown_mb < FLAT_MB)


def main() -> None:
    from browsers import open_browser, until

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="of real time, for the delay")
    parser.add_argument("--hours", type=int, default=12, help="simulated, for the memory")
    arguments, board = parser.parse_args(), Scoreboard()
    enter_private_domain()
    with (
        tempfile.TemporaryDirectory() as name,
        open_browser("chromium", folder := Path(name)) as browser,
    ):
        printed = folder / "links"
        with printed.open("w") as output, rehearsing(large_flight(folder), 0) as rehearsal:
            with console_process(output):
                link = until(lambda: re.search(r"orders: (\S+)", printed.read_text()))[1]
                said = measure_delay(rehearsal, browser, link, arguments.seconds, board)
            measure_memory(rehearsal, browser, said, arguments.hours, board)
    board.finish()


if __name__ == "__main__":
    main()
