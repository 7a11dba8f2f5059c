"""Tidy tables of the results at the points of a grid."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from hexpatrol.experiments.parallel.pool import Arrays
from hexpatrol.experiments.statistics import estimate
from hexpatrol.world.metrics import ALL_METRICS, GROUND_METRICS

Point = Mapping[str, object]
Row = dict[str, object]


def _number(value: float) -> float | None:
    return None if math.isnan(value) else value


def with_same_metrics(results: Sequence[Arrays]) -> list[Arrays]:
    """If some points score the ground, those without a limit get NaN for it."""
    names = [name for name in GROUND_METRICS if any(name in metrics for metrics in results)]
    return [dict.fromkeys(names, np.full(len(each["peak"]), np.nan)) | {**each} for each in results]


def _names(metrics: Arrays) -> list[str]:
    return [name for name in ALL_METRICS if name in metrics]


def episode_rows(points: Sequence[Point], results: Sequence[Arrays]) -> Iterator[Row]:
    for point, metrics in zip(points, results, strict=True):
        columns = [map(_number, metrics[name].tolist()) for name in _names(metrics)]
        for episode, values in enumerate(zip(*columns, strict=True)):
            yield {**point, "episode": episode, **dict(zip(_names(metrics), values, strict=True))}


def summary_rows(points: Sequence[Point], results: Sequence[Arrays], axis: str) -> Iterator[Row]:
    """Each metric's mean, and its paired difference from the point with `axis`'s first value."""
    baselines: dict[tuple[object, ...], tuple[Point, Arrays]] = {}
    for point, metrics in zip(points, results, strict=True):
        rest = tuple(value for name, value in point.items() if name != axis)
        base_point, base = baselines.setdefault(rest, (point, metrics))
        for name in _names(metrics):
            value = estimate(metrics[name])
            pairs = min(len(metrics[name]), len(base[name]))
            difference = estimate(metrics[name][:pairs] - base[name][:pairs])
            yield {
                **point,
                "metric": name,
                "samples": value.samples,
                "mean": _number(value.mean),
                "ci95": _number(value.ci95),
                "baseline": f"{axis} {base_point[axis]}",
                "difference": _number(difference.mean),
                "difference_ci95": _number(difference.ci95),
            }


def with_omissions(rows: Iterable[Row], omissions: Sequence[Mapping[str, Any]]) -> Iterator[Row]:
    """Add to `summary_rows` what each point's figures leave out."""
    rows, keys = list(rows), ["uncovered_share", "left_out"]
    keys += ["unseeable_share"] * any("unseeable_share" in omitted for omitted in omissions)
    for index, row in enumerate(rows):
        omitted = omissions[index * len(omissions) // len(rows)]
        yield row | {k: omitted.get(k) for k in keys} | {"left_out": " ".join(omitted["left_out"])}


def verdict_rows(points: Sequence[Point], summaries: Sequence[Mapping[str, Any]]) -> Iterator[Row]:
    for point, summary in zip(points, summaries, strict=True):
        for zone in summary.get("zones", ()):
            yield {**point, **{"zone" if key == "name" else key: zone[key] for key in zone}}
