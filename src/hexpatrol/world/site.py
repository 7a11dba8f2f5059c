"""A place to patrol, in metres."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import shapely
from shapely.geometry import mapping, shape
from shapely.geometry.base import BaseGeometry

from hexpatrol.world.geo import GeoFrame


@dataclass(frozen=True)
class Zone:
    name: str
    shape: BaseGeometry
    priority: float = 1.0  # how many times as fast its cells decay


@dataclass(frozen=True)
class Site:
    name: str
    outline: BaseGeometry
    frame: GeoFrame | None = None
    no_fly: tuple[Zone, ...] = ()
    priority: tuple[Zone, ...] = ()
    left_out: tuple[str, ...] = ()  # a sentence for each thing in its files that is not used

    @cached_property
    def area(self) -> BaseGeometry:
        """The outline less the no-fly zones."""
        if not self.no_fly:
            return self.outline
        return self.outline.difference(shapely.union_all([zone.shape for zone in self.no_fly]))

    def to_json(self) -> dict[str, Any]:
        def zones(group: tuple[Zone, ...]) -> list[dict[str, Any]]:
            return [vars(zone) | {"shape": mapping(zone.shape)} for zone in group]

        return {
            "name": self.name,
            "outline": mapping(self.outline),
            "frame": asdict(self.frame) if self.frame else None,
            "no_fly": zones(self.no_fly),
            "priority": zones(self.priority),
            "left_out": self.left_out,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Site":
        def zones(key: str) -> tuple[Zone, ...]:
            return tuple(Zone(**zone | {"shape": shape(zone["shape"])}) for zone in data[key])

        frame = GeoFrame(**data["frame"]) if data["frame"] else None
        outline, left_out = shape(data["outline"]), tuple(data.get("left_out", ()))
        return cls(data["name"], outline, frame, zones("no_fly"), zones("priority"), left_out)
