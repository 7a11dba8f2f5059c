"""Graph maps: patrolling_sim's `.graph`, and GraphML."""

import io
import math
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hexpatrol.arrays import Floats
from hexpatrol.errors import UserError
from hexpatrol.files import MEGABYTE, read_bytes, read_text
from hexpatrol.sites.geo import GeoFrame
from hexpatrol.sites.graph import MAX_DEGREE, MAX_LENGTH_M, Edge, PlaceGraph
from hexpatrol.sites.options import MAX_VERTICES
from hexpatrol.sites.parsing.xml_text import parse_xml

MAX_BYTES = 20 * MEGABYTE
_LENGTH_KEYS = ("length", "weight", "cost")
_DEGREE_KEYS = (("lat", "lon"), ("latitude", "longitude"))


def read_graph(path: Path) -> PlaceGraph:
    is_xml = path.suffix.lower() == ".graphml"
    content = read_bytes(path, MAX_BYTES) if is_xml else read_text(path, MAX_BYTES)
    try:
        return _from_graphml(content) if isinstance(content, bytes) else _from_words(content)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def _number(value: Any, what: str) -> float:
    try:
        if math.isfinite(number := float(value)) and not isinstance(value, bool):
            return number
    except ValueError:
        pass
    raise UserError(f"{what} must be a number, as in 0.05, not {value!r:.40}")


def _check_ids(ids: Collection[str], ends: Iterator[tuple[str, str]]) -> None:
    if not 2 <= len(ids) <= MAX_VERTICES:
        raise UserError(f"it has {len(ids):,} vertices, and must have 2 to {MAX_VERTICES:,}")
    counts = Counter(ids)
    for name in (name for name, count in counts.items() if count > 1):
        raise UserError(f"two vertices have the id {name!r:.40}")
    for start, end in ends:
        for name in (name for name in (start, end) if name not in counts):
            raise UserError(
                f"there is an edge from {start!r:.40} to {end!r:.40}, but no vertex {name!r:.40}"
            )


def _on_earth(centres_m: Floats) -> Floats:
    if np.abs(centres_m).max() > 10 * MAX_LENGTH_M:
        raise UserError(f"a vertex lies over {10 * MAX_LENGTH_M:,.0f} m from the origin")
    return centres_m


class _Words:
    def __init__(self, text: str) -> None:
        self.left = iter(text.split())

    def word(self, what: str) -> str:
        if (word := next(self.left, None)) is None:
            raise UserError(f"the file ends before {what}")
        return word

    def number(self, what: str) -> float:
        return _number(self.word(what), what)

    def whole(self, what: str, most: int = 2**31) -> int:
        if not (0 <= (number := self.number(what)) <= most and number.is_integer()):
            raise UserError(f"{what} must be a whole number from 0 to {most:,}, not {number:g}")
        return int(number)


def _from_words(text: str) -> PlaceGraph:
    words = _Words(text)
    count = words.whole("the number of vertices", MAX_VERTICES)
    for side in ("width", "height"):
        words.number(f"the picture's {side}")
    if (pixel_m := words.number("the metres per pixel")) <= 0:
        raise UserError(f"the metres per pixel must be above 0, not {pixel_m:g}")
    offset_m = words.number("the x offset"), words.number("the y offset")
    ids, pixels, edges = [], [], []
    for vertex in range(count):
        ids.append(name := str(words.whole(f"the id of vertex {vertex + 1} of {count}")))
        pixels.append([words.number(f"the {axis} of vertex {name}") for axis in "xy"])
        for _ in range(words.whole(f"the degree of vertex {name}", 4 * MAX_DEGREE)):
            end = str(words.whole(f"a neighbour of vertex {name}"))
            edge = f"of the edge from {name} to {end}"
            if not (compass := words.word(f"the direction {edge}")).isalpha():
                raise UserError(f"the direction {edge} must be a word like NE, not {compass!r:.40}")
            edges.append((name, end, words.number(f"the cost {edge}") * pixel_m))
    if extra := next(words.left, None):
        raise UserError(f"it states {count:,} vertices, but goes on after them with {extra!r:.40}")
    _check_ids(ids, (edge[:2] for edge in edges))
    number = {name: vertex for vertex, name in enumerate(ids)}
    centres_m = _on_earth(np.array(pixels) * pixel_m + offset_m)
    return PlaceGraph.of(ids, centres_m, ((number[a], number[b], m) for a, b, m in edges))


def _with_defaults(data: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    return {str(key).lower(): value for key, value in {**defaults, **data}.items() if value != ""}


def _from_graphml(content: bytes) -> PlaceGraph:
    import networkx

    # networkx has no limits, merges repeated ids, and makes up the vertices that edges name.
    root = parse_xml(content)
    if root.tag != "graphml" or len(list(root.iter("graph"))) != 1:
        raise UserError("it must be GraphML with exactly one <graph>")
    ids = [node.get("id", "") for node in root.iter("node")]
    _check_ids(ids, ((e.get("source", ""), e.get("target", "")) for e in root.iter("edge")))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that a key without a type is read as text
            found = networkx.read_graphml(io.BytesIO(content.lstrip()))
        vertices = [_with_defaults(found.nodes[i], found.graph["node_default"]) for i in ids]
    except (networkx.NetworkXError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"not valid GraphML: {error!s:.200}") from None

    centres_m = _centres_m(ids, vertices, str(found.graph.get("crs", "")))
    links = [
        (a, b, _with_defaults(data, found.graph["edge_default"]))
        for a, b, data in found.edges(data=True)
    ]
    edges = _edges(links, ids, centres_m)
    if not found.is_directed():
        edges += [(end, start, length_m) for start, end, length_m in edges]
    priority = [
        _number(data.get("priority", 1), f"the priority of vertex {name!r:.40}")
        for name, data in zip(ids, vertices, strict=True)
    ]
    if centres_m is not None:
        return PlaceGraph.of(ids, centres_m, edges, priority)
    unplaced = PlaceGraph.of(ids, np.arange(2 * len(ids)).reshape(-1, 2), edges)
    return PlaceGraph.of(ids, _layout_m(unplaced.distances_m), edges, priority, placed=False)


def _edges(
    links: list[tuple[str, str, dict[str, Any]]], ids: list[str], centres_m: Floats | None
) -> list[Edge]:
    number = {name: vertex for vertex, name in enumerate(ids)}
    key = next((key for key in _LENGTH_KEYS if any(key in data for *_, data in links)), None)
    edges = []
    for a, b, data in links:
        edge = f"the edge from {a!r:.40} to {b!r:.40}"
        if key in data:
            length_m = _number(data[key], f"the {key} of {edge}")
        elif key is None and centres_m is not None:
            length_m = math.dist(centres_m[number[a]], centres_m[number[b]])
        else:
            cause = "as the others have" if key else "and the vertices have no x and y"
            raise UserError(f"{edge} has no {key or 'length'}, {cause}")
        edges.append((number[a], number[b], length_m))
    if key == "weight" and centres_m is not None and {edge[2] for edge in edges} == {1}:
        straight_m = [math.dist(centres_m[start], centres_m[end]) for start, end, _ in edges]
        if not np.allclose(straight_m, 1):
            raise UserError(
                "every edge has the weight 1, which editors such as Gephi write for none. Call it "
                "'length' if all are 1 m long, or remove it to measure them between the vertices"
            )
    return edges


def _centres_m(ids: list[str], vertices: list[dict[str, Any]], crs: str) -> Floats | None:
    # OSMnx keeps degrees in x and y, and says so.
    degrees = (("y", "x"),) if crs.lower().endswith("epsg:4326") else ()
    for keys in (*degrees, ("x", "y"), *_DEGREE_KEYS):
        if not any(key in data for data in vertices for key in keys):
            continue
        points = np.array(
            [
                [_number(data.get(key, ""), f"the {key} of vertex {name!r:.40}") for key in keys]
                for name, data in zip(ids, vertices, strict=True)
            ]
        )
        if keys == ("x", "y"):
            return _on_earth(points)
        if (np.abs(points) > (90, 360)).any():
            raise UserError(f"the {' and '.join(keys)} of its vertices must be degrees")
        return GeoFrame.around(*points.T).to_metres(*points.T)
    return None


def _layout_m(distances_m: Floats) -> Floats:
    """By classical multidimensional scaling."""
    squares = (distances_m + distances_m.T) ** 2 / 4
    centred = squares - squares.mean(axis=0) - squares.mean(axis=1)[:, None] + squares.mean()
    values, vectors = np.linalg.eigh(-centred / 2)
    return np.asarray((vectors[:, :-3:-1] * np.sqrt(values[:-3:-1].clip(0))).round(3))
