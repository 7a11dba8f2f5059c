"""Tidy tables of the results at the points of a grid."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from hexpatrol.experiments.parallel.pool import Arrays
from hexpatrol.experiments.statistics import estimate
from hexpatrol.world.metrics import METRICS

Point = Mapping[str, object]
Row = dict[str, object]


def _number(value: float) -> float | None:
    return None if math.isnan(value) else value


def episode_rows(points: Sequence[Point], results: Sequence[Arrays]) -> Iterator[Row]:
    for point, metrics in zip(points, results, strict=True):
        columns = [map(_number, metrics[name].tolist()) for name in METRICS]
        for episode, values in enumerate(zip(*columns, strict=True)):
            yield {**point, "episode": episode, **dict(zip(METRICS, values, strict=True))}


def summary_rows(points: Sequence[Point], results: Sequence[Arrays], axis: str) -> Iterator[Row]:
    """Each metric's mean, and its paired difference from the point with `axis`'s first value."""
    baselines: dict[tuple[object, ...], tuple[Point, Arrays]] = {}
    for point, metrics in zip(points, results, strict=True):
        rest = tuple(value for name, value in point.items() if name != axis)
        base_point, base = baselines.setdefault(rest, (point, metrics))
        for name in METRICS:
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
    for row, omitted in zip(rows, (o for o in omissions for _ in METRICS), strict=True):
        yield {**row, **omitted, "left_out": " ".join(omitted["left_out"])}
