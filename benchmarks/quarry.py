"""Whether a limit for each zone holds over a pit, and saves drones. Needs ROS 2.

python benchmarks/quarry.py QUARRY.kml

The file must have a zone named Gate. A pit 45 m deep is made up under the middle of its area.
"""

import argparse
import tempfile
from pathlib import Path

from fleet_size import hexpatrol, rehearse
from harness import Scoreboard

from hexpatrol.errors import UserError
from hexpatrol.world.arena import read_site
from hexpatrol.world.scenario import load_scenario
from terrain_files import pit, write_terrain

DEPTH_M, GATE_S, REST_S, DURATION_S, SEEN_SHARE = 45.0, 120, 600, 3600, 0.995


def check(path: Path, folder: Path, board: Scoreboard) -> None:
    site = read_site(load_scenario(site=path))
    ground = pit(DEPTH_M, centre_m=site.outline.centroid.coords[0])
    terrain = write_terrain(folder / "pit.tif", site.frame, ground, site.outline.buffer(200).bounds)
    place, fleet = ("--site", path, "--terrain", terrain), folder / "fleet.yaml"
    options = *place, "--revisit", REST_S, "--revisit", f"Gate={GATE_S}"
    answer = hexpatrol("size", *options, "--write-fleet", fleet)
    board.note("The fleet", f"{answer['fleet']} drones, {answer['on_station']} on station")

    report = rehearse(options, fleet, DURATION_S)
    board.add("The rehearsal", report["outcome"], "safe", report["safe"])
    for zone, flown in zip(report["zones"], answer["zones"], strict=True):
        waits = f"{zone['longest_wait_s']:.0f} s, flown {flown['longest_wait_s']:.0f} s"
        target = f"within {zone['limit_s']:g} s"
        board.add(f"Longest wait of {zone['name']}", waits, target, not zone["times_late"])
    seen = report["seen_share"]
    board.add("Seen, of the ground that can be", f"{seen:.2%}", "99.5%", seen >= SEEN_SHARE)
    board.note("Ground that cannot be seen", f"{report['unseeable_share']:.2%}")

    label, target = f"The fleet for {GATE_S} s everywhere", f"more than {answer['fleet']}"
    try:
        needed = hexpatrol("size", *place, "--revisit", GATE_S)["fleet"]
        board.add(label, str(needed), target, needed > answer["fleet"])
    except UserError as error:  # every fleet that fits has failed, the one above among them
        board.add(
            label, f"none: {error}", target, "layers for only" in " ".join(str(error).split())
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", type=Path)
    board = Scoreboard()
    with tempfile.TemporaryDirectory() as folder:
        check(parser.parse_args().site, Path(folder), board)
    board.finish()


if __name__ == "__main__":
    main()
