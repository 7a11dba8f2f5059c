"""Seeded missions with random faults, on the safety code without ROS."""

import argparse
import time
from collections import Counter

from harness import Scoreboard

from hexpatrol.simulation.missions import Mission
from hexpatrol.simulation.referee import MIN_DISTANCE_M, Violation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--missions", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--wind", type=float, default=0, help="m/s, from a new side each time")
    arguments = parser.parse_args()

    outcomes = []
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.missions):
        outcomes.append(outcome := Mission(seed, arguments.wind).fly())
        if outcome.violations:
            print(f"seed {seed}, {outcome.site}: {dict(outcome.violations)} after {outcome.faults}")

    violations = sum((outcome.violations for outcome in outcomes), Counter())
    exempt = sum((outcome.excused for outcome in outcomes), Counter())
    print(
        f"{len(outcomes):,} missions, {sum(len(o.faults) for o in outcomes):,} faults, "
        f"{sum(o.takeoffs for o in outcomes):,} take-offs, "
        f"{sum(o.flown_s for o in outcomes) / 3600:.0f} flying hours, "
        f"in {time.process_time():.0f} CPU seconds.\n"
        f"Closest pair {min(o.closest_m for o in outcomes):.1f} m, "
        f"lowest charge {min(o.lowest_charge for o in outcomes):.1%}.\n"
        f"Counted apart: {sum(o.exempt_vehicles for o in outcomes):,} vehicles with lost or false "
        f"GPS, a reboot in the air or a pilot in control, with {dict(exempt) or 'no incident'}."
    )
    board = Scoreboard()
    for kind, label in (
        (Violation.FENCE_BREACH, "Fence breaches"),
        (Violation.TOO_CLOSE, f"Pairs closer than {MIN_DISTANCE_M:g} m"),
        (Violation.EMPTY_BATTERY, "Empty batteries in the air"),
        (Violation.CRASH, "Crashes"),
    ):
        board.add(label, str(violations[kind]), "0", not violations[kind])
    board.finish()


if __name__ == "__main__":
    main()
