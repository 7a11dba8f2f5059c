"""The worst gap between set-points while 10 vehicles fly in real time, a process a node.

It is measured where they arrive, in the emulated vehicles, from take-off to landing. With --pages,
the console and that many tabs in Chromium are open for every other stretch of the patrol.
"""

import argparse
import re
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

import psutil
from harness import Scoreboard

from hexpatrol.flight.fleet import Fleet
from hexpatrol.flight.layout import made_up_fleet
from hexpatrol.world.arena import load_arena
from hexpatrol.world.scenario import load_scenario

if TYPE_CHECKING:
    from flight_graph import LiveVehicles
    from ros_graph import Graph

TARGET_S = 0.2


def take_worst_gap_s(live: "LiveVehicles") -> float:
    gap_s = max(vehicle.worst_setpoint_gap_s for vehicle in live.vehicles)
    for vehicle in live.vehicles:
        vehicle.worst_setpoint_gap_s = 0.0
    return gap_s


def compare_with_pages(
    graph: "Graph", live: "LiveVehicles", arguments: argparse.Namespace, board: Scoreboard
) -> float:
    """Returns the worst gap so far, but for the times in which a browser was starting."""
    from browsers import open_browser

    before_s, without_s, with_s = take_worst_gap_s(live), [], []
    for _ in range(2):
        take_worst_gap_s(live)
        time.sleep(arguments.seconds)
        without_s.append(take_worst_gap_s(live))
        with ExitStack() as stack:
            stack.callback((console := graph.node("console", "/flight")).kill)
            link = graph.until(lambda console=console: re.search(r"orders: (\S+)", console.out))[1]
            folder = Path(
                stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            )
            browser = stack.enter_context(open_browser("chromium", folder))
            pages = [
                stack.enter_context(browser.page(link, kind="tab")) for _ in range(arguments.pages)
            ]
            for page in pages:
                page.shows("on patrol", "#summary")
            take_worst_gap_s(live)
            time.sleep(arguments.seconds)
            with_s.append(take_worst_gap_s(live))
            stale = sum(bool(page.text("#banner")) for page in pages)
            board.add("Pages that were not live", str(stale), "0", not stale)
    words = [", ".join(f"{1000 * gap_s:.0f}" for gap_s in each) for each in (with_s, without_s)]
    board.add(
        f"Worst gaps with {arguments.pages} pages, against none",
        "{} against {} ms".format(*words),
        "no wider",
        max(with_s) <= max(without_s),
    )
    return max(before_s, *without_s, *with_s)


def main() -> None:
    from flight_graph import LiveVehicles
    from ros_graph import Graph

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vehicles", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=60, help="with all of them on station")
    parser.add_argument("--pages", type=int, default=0, help="of the console")
    arguments, board = parser.parse_args(), Scoreboard()

    data = made_up_fleet(
        load_arena(load_scenario(site="example")).area, arguments.vehicles
    ).model_dump()
    for vehicle in data["vehicles"][::2]:
        vehicle["autopilot"] = "arducopter"
    fleet = Fleet.model_validate(data)
    with (
        tempfile.TemporaryDirectory() as folder,
        LiveVehicles(Path(folder), "example", fleet) as live,
        closing(Graph(Path(folder))) as graph,
    ):
        nodes = [
            graph.node("flight_world", "/flight", **live.options),
            graph.node("fleet", "/flight"),
        ]
        for agent in range(arguments.vehicles):
            nodes.append(graph.node("agent", f"/flight/agent_{agent}"))
            nodes.append(graph.node("vehicle", f"/flight/agent_{agent}", **live.options))

        def start_the_rest() -> bool:
            graph.hexpatrol("fleet", "start").wait()
            return all(vehicle.armed for vehicle in live.vehicles) or time.sleep(10)

        graph.until(start_the_rest, 600)
        layers = list(zip(live.vehicles, fleet.vehicles, strict=True))
        graph.until(lambda: all(v.position[2] > e.altitude_m - 2 for v, e in layers), 300)

        processes = [psutil.Process(node.process.pid) for node in nodes]
        before_s = sum(sum(process.cpu_times()[:2]) for process in processes)
        time.sleep(arguments.seconds)
        used_s = sum(sum(process.cpu_times()[:2]) for process in processes) - before_s
        earlier_s = compare_with_pages(graph, live, arguments, board) if arguments.pages else 0
        graph.hexpatrol("fleet", "return").wait()
        graph.until(lambda: not any(vehicle.armed for vehicle in live.vehicles), 600)
        gap_s = max(earlier_s, take_worst_gap_s(live))
        home = sum(map(live.on_pad, range(arguments.vehicles)))

    print(f"On station, the {len(nodes)} nodes used {used_s / arguments.seconds:.2f} cores.")
    board.add(
        "Worst gap between set-points", f"{1000 * gap_s:.0f} ms", "under 200 ms", gap_s < TARGET_S
    )
    board.add("Vehicles back on their pads", str(home), "all", home == arguments.vehicles)
    board.finish()


if __name__ == "__main__":
    main()
