"""What the terminal, the pages and the pictures all say of a summary, in the same words."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hexpatrol.world.scenario import Scenario

ZONE_HEADINGS = ("Zone", "Limit (s)", "Longest wait (s)", "Times late", "Verdict")
CAUSES = {
    "no_terrain": "the terrain has no height there",
    "too_far": "no drone may come near enough",
    "too_deep": "it lies too far below for the camera's resolution",
    "hidden": "a slope or an obstacle hides it",
}
_LISTED_PATCHES = 5


def wait(wait_s: float) -> str:
    """In whole seconds, rounded up so that a late wait never looks like its limit."""
    return f"{math.ceil(wait_s - 1e-6):,}"


def percent(share: float) -> str:
    """Never rounded to all or to none."""
    return f"{min(max(share, 0.001), 0.999) if 0 < share < 1 else share:.1%}"


def _verdict(zone: Mapping[str, Any]) -> str:
    unseeable = f"{percent(zone['unseeable_share'])} CANNOT BE SEEN"
    return {
        "late": f"LATE, and {unseeable}" if zone["unseeable_share"] else "LATE",
        "unseeable": "CANNOT BE SEEN",
        "partly_unseeable": unseeable,
        "untested": "run too short",
        "kept": "in time",
        "no_limit": "no limit",
    }[zone["outcome"]]


def zone_rows(summary: Mapping[str, Any]) -> list[tuple[str, ...]]:
    """Under `ZONE_HEADINGS`. There are none without a limit."""
    if summary.get("limits_kept") is None:
        return []
    return [
        (
            zone["name"],
            f"{zone['limit_s']:,.10g}" if zone["limit_s"] else "none",
            "unknown" if zone["longest_wait_s"] is None else wait(zone["longest_wait_s"]),
            f"{zone['times_late']:,}",
            _verdict(zone),
        )
        for zone in summary["zones"]
    ]


def zone_lines(summary: Mapping[str, Any]) -> list[str]:
    return [
        f"{name}: {verdict}. Limit (s): {limit}; longest wait (s): {wait}; times late: {late}."
        for name, limit, wait, late, verdict in zone_rows(summary)
    ]


def patch_extent(patch: Mapping[str, Any]) -> str:
    return f"{max(patch['area_m2'], 1):,.0f} m²" if patch["area_m2"] else "a line or a point"


def patch_place(patch: Mapping[str, Any]) -> str:
    if "lat" in patch:
        return f"{patch['lat']:.5f}, {patch['lon']:.5f}"
    return f"x {patch['x']:.0f}, y {patch['y']:.0f}"


def unseeable_lines(summary: Mapping[str, Any], listed: int = _LISTED_PATCHES) -> list[str]:
    """The share of the ground that no safe viewpoint can see, and its largest patches."""
    if not (patches := summary.get("unseeable")):
        return []
    lines = [
        f"{percent(summary['unseeable_share'])} of the ground cannot be seen from any safe place, "
        "and is in no figure."
    ]
    lines += [
        f"  In {patch['zone']}, {patch_extent(patch)} at {patch_place(patch)}: "
        f"{CAUSES[patch['cause']]}."
        for patch in patches[:listed]
    ]
    more = len(patches) - listed if listed else 0
    return lines + [f"  Smaller patches, which --json lists: {more:,}."] * (more > 0)


def omitted_ground(summary: Mapping[str, Any], patches: int = _LISTED_PATCHES) -> list[str]:
    """What cannot be seen or, where only cells are scored, what lies in none."""
    if "unseeable" in summary:
        return unseeable_lines(summary, patches)
    return list(filter(None, [ground_left_out(summary["uncovered_share"])]))


def ground_left_out(uncovered_share: float) -> str:
    """Empty if the share would print as 0.0%."""
    if uncovered_share < 0.0005:
        return ""
    return f"{uncovered_share:.1%} of the area lies in no cell, and is in no figure."


def extent(summary: Mapping[str, Any]) -> str:
    episodes = f"{summary['episodes']:,} episode{'s' * (summary['episodes'] > 1)}"
    if summary["map"] == "graph":
        return (
            f"{episodes} of {summary['steps'] * summary['step_s']:,.10g} s, in steps of "
            f"{summary['step_s']:.3g} s, seed {summary['seed']}; {summary['cells']:,} vertices"
        )
    return (
        f"{episodes} of {summary['steps']:,} steps, seed {summary['seed']}; "
        f"{summary['cells']:,} cells, so at most {summary['max_total']:,.0f}"
    )


def _tells(summary: Mapping[str, Any], key: str) -> bool:
    if key == "weighted_worst_idleness_s":
        return bool(summary[key] != summary["worst_idleness_s"])
    return bool(summary[key]) and (summary["map"] == "graph" or "interval" not in key)


def metric_rows(summary: Mapping[str, Any]) -> list[tuple[str, str, str]]:
    """Each metric's label, mean and 95% interval."""
    from hexpatrol.world.metrics import FIELD_METRICS, FLIGHT_METRICS, GROUND_METRICS, METRICS

    rows, labels = [], FLIGHT_METRICS if "flight" in summary else METRICS
    if "zones" in summary:
        of_cells = {key: text.replace("idleness", "cell idleness") for key, text in labels.items()}
        labels = GROUND_METRICS | of_cells
    if "flight" not in summary:
        labels = labels | {key: text for key, text in FIELD_METRICS.items() if _tells(summary, key)}
    if summary["map"] == "graph":  # where the field's own come first
        first = sorted(labels, key=lambda key: not ("idleness" in key or "interval" in key))
        labels = {key: labels[key].replace("Cells", "Vertices") for key in first}
    for name, label in labels.items():
        shape = ".1%" if name.endswith("share") else ",.0f" if "bytes" in name else ",.1f"
        mean, ci95 = summary[name], summary["ci95"][name]
        if name == "time_to_level_s":
            label = f"Time to a score of {summary['level']:,g} (s)"
            if 0 < summary["level_reached_share"] < 1:
                label += f", in the {summary['level_reached_share']:.0%} that got there"
        value = "never" if mean is None else format(mean, shape)
        if name == "seen_share":
            value = percent(mean)
        rows.append((label, value, "" if ci95 is None else f"± {ci95:{shape}}"))
    return rows


def warnings(summary: Mapping[str, Any], patches: int = _LISTED_PATCHES) -> list[str]:
    """What a reader of the figures must also know."""
    lines = omitted_ground(summary, patches)
    if summary["missed_actions"]:
        lines.append(f"{summary['missed_actions']:,} actions were missing or not finite: hovered.")
    if flight := summary.get("flight"):
        if not flight["heights_recorded"]:
            lines.append(
                "The record holds no heights, so what the cameras saw of the ground is unknown. "
                "These figures are of the cells that the drones were over."
            )
        if flight["unwatched_s"]:
            unrecorded = f", of which {flight['unrecorded_s']:,.0f} s have no record"
            lines.append(
                f"Unwatched for {flight['unwatched_s']:,.0f} s of {flight['duration_s']:,.0f} s"
                f"{unrecorded if flight['unrecorded_s'] else ''}."
            )
        if not flight["ended_by_operator"]:
            lines.append("No end of the patrol is on record, so it counts to the last record.")
    return lines


def wind(speed_m_s: float, from_deg: float) -> str:
    return f"{speed_m_s:.3g} m/s of wind from {from_deg % 360:.0f}°" if speed_m_s else "calm air"


def conditions(scenario: "Scenario", step_s: float) -> list[str]:
    """The trouble that a run was given, in sentences."""
    lines = []
    if scenario.wind_m_s or scenario.gust_m_s:
        gusts = f", with gusts of {scenario.gust_m_s:g} m/s" * bool(scenario.gust_m_s)
        lines.append(
            f"The agents flew in {wind(scenario.wind_m_s, scenario.wind_from_deg)}{gusts}."
        )
    events = [(event.step, event.agent, "failed") for event in scenario.fail]
    events += [(event.step, event.agent, "joined") for event in scenario.join]
    lines += [f"Agent {a} {what} at {step * step_s:,.0f} s." for step, a, what in sorted(events)]
    lines += [
        f"No message got through from {gap.start * step_s:,.0f} to {gap.end * step_s:,.0f} s."
        for gap in scenario.blackout
    ]
    range_m = scenario.radio_range_m
    speeds = ", ".join(f"{speed:g}" for speed in scenario.speeds_m_s)
    others = {
        f"The agents' speeds were {speeds} m/s, in turn.": bool(speeds),
        f"The radios reached {range_m or 0:g} m.": range_m is not None,
        f"{scenario.message_loss:.0%} of the messages were lost.": scenario.message_loss,
        f"Messages came {scenario.message_delay_steps * step_s:g} s late.": (
            scenario.message_delay_steps
        ),
        f"Positions had an error of {scenario.position_error_m:g} m.": scenario.position_error_m,
    }
    return lines + [line for line, given in others.items() if given]
