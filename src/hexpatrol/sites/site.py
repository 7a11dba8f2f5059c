"""A place to patrol, in metres."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import shapely
from shapely.geometry import mapping, shape
from shapely.geometry.base import BaseGeometry

from hexpatrol.errors import UserError
from hexpatrol.sites.geo import GeoFrame
from hexpatrol.sites.terrain.heights import Terrain


@dataclass(frozen=True)
class Zone:
    name: str
    shape: BaseGeometry
    priority: float = 1.0  # how many times as fast its cells decay
    revisit_s: float | None = None  # the longest that its ground may wait to be seen
    height_m: float | None = None  # of an obstacle's top, above the ground


@dataclass(frozen=True)
class Site:
    name: str
    outline: BaseGeometry
    frame: GeoFrame | None = None
    no_fly: tuple[Zone, ...] = ()
    priority: tuple[Zone, ...] = ()
    left_out: tuple[str, ...] = ()  # a sentence for each thing in its files that is not used
    # Shapes without a role, outside the area. They matter only to a flight that leaves it.
    unclear: tuple[Zone, ...] = field(default=(), compare=False)
    watched: tuple[Zone, ...] = ()  # areas, lines and points with a `revisit_s` of their own
    revisit_s: float | None = None  # for the ground that lies in none of those
    terrain: Terrain | None = field(default=None, compare=False)
    overflown: tuple[Zone, ...] = ()  # obstacles that a flight's lowest layer clears

    @cached_property
    def area(self) -> BaseGeometry:
        """The outline less the no-fly zones."""
        if not self.no_fly:
            return self.outline
        return self.outline.difference(shapely.union_all([zone.shape for zone in self.no_fly]))

    @property
    def zones(self) -> tuple[Zone, ...]:
        return *self.watched, *self.priority, *self.no_fly, *self.overflown

    @property
    def title(self) -> str:
        """Its file's name, without the ending."""
        return self.name.rpartition(".")[0] or self.name

    def covering(self, shape: BaseGeometry) -> "Site":
        """With terrain under this shape too. Refuses unknown ground there, by its place."""
        if self.terrain is None or self.terrain.widened is None or shape.is_empty:
            return self
        return replace(self, terrain=self.terrain.widened(shape))

    def check_clear(self, airspace: BaseGeometry) -> None:
        """Refuse a flight whose ways to its pads cross something that may be an obstacle."""
        ways = airspace.difference(self.outline.buffer(0.1)) if self.unclear else None
        if names := [f"'{zone.name}'" for zone in self.unclear if zone.shape.intersects(ways)]:
            raise UserError(
                f"{self.name}: the way to a pad crosses {', '.join(names)}, which may be an "
                "obstacle. Say what it is with --avoid NAME or --ignore NAME."
            )

    def to_json(self) -> dict[str, Any]:
        """Without the terrain, which is large."""

        def zones(group: tuple[Zone, ...]) -> list[dict[str, Any]]:
            return [vars(zone) | {"shape": mapping(zone.shape)} for zone in group]

        return {
            "name": self.name,
            "outline": mapping(self.outline),
            "frame": asdict(self.frame) if self.frame else None,
            "no_fly": zones(self.no_fly),
            "priority": zones(self.priority),
            "left_out": self.left_out,
            "watched": zones(self.watched),
            "revisit_s": self.revisit_s,
            "overflown": zones(self.overflown),
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Site":
        def zones(key: str) -> tuple[Zone, ...]:
            listed = data.get(key, ())
            return tuple(Zone(**zone | {"shape": shape(zone["shape"])}) for zone in listed)

        return cls(
            data["name"],
            shape(data["outline"]),
            GeoFrame(**data["frame"]) if data["frame"] else None,
            zones("no_fly"),
            zones("priority"),
            tuple(data.get("left_out", ())),
            watched=zones("watched"),
            revisit_s=data.get("revisit_s"),
            overflown=zones("overflown"),
        )
