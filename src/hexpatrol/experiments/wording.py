"""What the terminal, the pages and the pictures all say of a summary, in the same words."""

from collections.abc import Mapping
from typing import Any


def ground_left_out(uncovered_share: float) -> str:
    """Empty if the share would print as 0.0%."""
    if uncovered_share < 0.0005:
        return ""
    return f"{uncovered_share:.1%} of the area lies in no cell, and is in no figure."


def extent(summary: Mapping[str, Any]) -> str:
    episodes = f"{summary['episodes']:,} episode{'s' * (summary['episodes'] > 1)}"
    return (
        f"{episodes} of {summary['steps']:,} steps, seed {summary['seed']}; "
        f"{summary['cells']:,} cells, so at most {summary['max_total']:,.0f}"
    )


def metric_rows(summary: Mapping[str, Any]) -> list[tuple[str, str, str]]:
    """Each metric's label, mean and 95% interval."""
    from hexpatrol.world.metrics import FLIGHT_METRICS, METRICS

    rows = []
    for name, label in (FLIGHT_METRICS if "flight" in summary else METRICS).items():
        shape = ".1%" if name.endswith("share") else ",.1f"
        mean, ci95 = summary[name], summary["ci95"][name]
        if name == "time_to_level_s":
            label = f"Time to a score of {summary['level']:,g} (s)"
            if 0 < summary["level_reached_share"] < 1:
                label += f", in the {summary['level_reached_share']:.0%} that got there"
        value = "never" if mean is None else format(mean, shape)
        rows.append((label, value, "" if ci95 is None else f"± {ci95:{shape}}"))
    return rows


def warnings(summary: Mapping[str, Any]) -> list[str]:
    """What a reader of the figures must also know."""
    lines = [ground_left_out(summary["uncovered_share"])]
    if summary["missed_actions"]:
        lines.append(f"{summary['missed_actions']:,} actions were missing or not finite: hovered.")
    if flight := summary.get("flight"):
        if flight["unwatched_s"]:
            unrecorded = f", of which {flight['unrecorded_s']:,.0f} s have no record"
            lines.append(
                f"Unwatched for {flight['unwatched_s']:,.0f} s of {flight['duration_s']:,.0f} s"
                f"{unrecorded if flight['unrecorded_s'] else ''}."
            )
        if not flight["ended_by_operator"]:
            lines.append("No end of the patrol is on record, so it counts to the last record.")
    return [line for line in lines if line]
