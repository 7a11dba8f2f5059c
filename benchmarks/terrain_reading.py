"""How soon a 10 km² site with a 1 m survey is ready to fly, and in how much memory.

python benchmarks/terrain_reading.py

The survey is made up: hills and masts, in a compressed GeoTIFF on a UTM grid. A fresh process reads
it, fits a fleet to it and finds a viewpoint for every spot. Its imports count.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import Scoreboard

HALF_M = 1_582
MAST_M, MASTS_M = 12.0, [(-700.0, 300.0), (900.0, -1_100.0)]


def hills_m(east_m: np.ndarray, north_m: np.ndarray) -> np.ndarray:
    return 300 + 60 * np.sin(east_m / 500) * np.cos(north_m / 700) + 3 * np.sin(north_m / 40)


def write_files(folder: Path) -> None:
    from hexpatrol.sites.geo import GeoFrame
    from site_drawings import WALES, box, feature, geojson
    from terrain_files import write_terrain

    def height_m(east_m: np.ndarray, north_m: np.ndarray) -> np.ndarray:
        masts = sum((abs(east_m - x) < 0.5) & (abs(north_m - y) < 0.5) for x, y in MASTS_M)
        return hills_m(east_m, north_m) + MAST_M * masts

    (folder / "site.geojson").write_text(geojson(feature(box(-HALF_M, -HALF_M, HALF_M, HALF_M))))
    bounds_m = (HALF_M + 150) * np.array([-1, -1, 1, 1])
    stored = {"crs": "EPSG:32630", "tiled": True, "compress": "deflate", "zlevel": 1}
    write_terrain(folder / "survey.tif", GeoFrame(*WALES), height_m, bounds_m, 1.0, **stored)


def get_ready(folder: Path) -> None:
    from hexpatrol.flight.deployment import deploy, made_up_arena
    from hexpatrol.flight.layout import made_up_fleet
    from hexpatrol.world.scenario import load_scenario

    scenario = load_scenario(site=folder / "site.geojson", terrain=folder / "survey.tif")
    cells = made_up_arena(scenario)
    read_s = time.process_time()
    fleet = made_up_fleet(cells.area, 3, site=cells.ground)
    spots = deploy(scenario, fleet, cells).arena.spots
    seeable, terrain = spots.seeable.mean(), cells.ground.terrain
    nodes = np.rint((np.array(MASTS_M) - terrain.surface[:2]) / terrain.surface.pitch_m).astype(int)
    peaks_m = [terrain.peaks_m[y - 1 : y + 2, x - 1 : x + 2].max() for x, y in nodes]
    figures = {
        "read_s": read_s,
        "ready_s": time.process_time(),
        "bytes": 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
        "mast_m": min(peaks_m - hills_m(*np.transpose(MASTS_M))),
        "spots": f"{len(spots):,}, of which {seeable:.2%} can be seen",
    }
    print(json.dumps(figures))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder))
        child = subprocess.run(
            [sys.executable, __file__, folder], stdout=subprocess.PIPE, check=True
        )
    found, board = json.loads(child.stdout), Scoreboard()
    board.note("Site, terrain and cells", f"{found['read_s']:.1f} CPU s")
    board.add("Ready", f"{found['ready_s']:.1f} CPU s", "30 s", found["ready_s"] <= 30)
    board.add("Peak memory", f"{found['bytes'] / 1e6:,.0f} MB", "1 GB", found["bytes"] <= 1e9)
    kept = found["mast_m"] >= MAST_M - 0.2
    board.add("A mast of one pixel", f"{found['mast_m']:.1f} m", f"{MAST_M:g} m", kept)
    board.note("Spots", found["spots"])
    board.finish()


if __name__ == "__main__":
    get_ready(Path(sys.argv[1])) if sys.argv[1:] else main()
