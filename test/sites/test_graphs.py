"""Reading graph maps."""

import networkx
import numpy as np
import pytest

from graph_maps import FIELD_MAPS, OFFICES, write_graph
from hexpatrol.errors import UserError
from hexpatrol.sites.formats.graphs import read_graph
from hexpatrol.sites.graph import PlaceGraph

WORDS = "3 100 100 0.5 -1 2\n\n7 0 0 1 4 E 20\n4 10 0 3 7 W 30 9 N 8 9 N 6\n9 10 4 1 4 S 8\n"


def read(tmp_path, content, name="map.graph"):
    (path := tmp_path / name).write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return read_graph(path)


@pytest.mark.parametrize(
    "text", [WORDS, "\ufeff" + WORDS.replace("\n", "\r\n"), WORDS.replace(" ", "\t")]
)
def test_lengths_are_costs_each_way_and_ids_are_the_files(tmp_path, text):
    graph = read(tmp_path, text)
    assert graph.ids == ("7", "4", "9")
    assert graph.centres_m.tolist() == [[-1, 2], [4, 2], [4, 4]]
    assert graph.distances_m.tolist() == [[0, 10, 13], [15, 0, 3], [19, 4, 0]]
    assert graph.next_hops[0].tolist() == [0, 1, 1]
    assert PlaceGraph.of(**graph.to_json()).distances_m.tolist() == graph.distances_m.tolist()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (WORDS, "", "ends before the number of vertices"),
        ("4 S 8", "4 S", "ends before the cost of the edge from 9 to 4"),
        ("3 100", "2 100", "goes on after them with '9'"),
        ("3 100", "99999999 100", "from 0 to 2,000"),
        ("0.5", "0,5", "metres per pixel must be a number"),
        ("4 E 20", "5 E 20", "no vertex '5'"),
        ("4 E 20", "4 20 20", "must be a word"),
        ("E 20", "E 0", "from '7' to '4' is 0 m long"),
        ("E 20", "E nan", "must be a number"),
        ("9 10 4", "7 10 4", "two vertices have the id '7'"),
        ("1 4 S 8", "0", "one-way edges: no agent could both reach and leave vertex '9'"),
        ("3 7 W 30 9 N 8 9 N 6\n9 10 4 1 4 S 8", "1 7 W 3 9 1 1 0", "no edge joins vertex '9'"),
    ],
)
def test_a_broken_graph_is_refused_with_its_cause(tmp_path, old, new, cause):
    with pytest.raises(UserError, match=f"map.graph: .*{cause}"):
        read(tmp_path, WORDS.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('target="pump"', 'target="well"', "no vertex 'well'"),
        ('node id="pump"', 'node id="gate"', "two vertices"),
        ('<data key="x">104</data>', "", "the x of vertex 'servers'"),
        ('<data key="x">104</data>', '<data key="x">far</data>', "not valid GraphML"),
        ('<data key="x">104</data>', '<data key="z">1</data>', "not valid GraphML"),
        ('<edge source="bridge" target="lab"/>', "", "disconnected: .*'lab'"),
        ("</graphml>", "", "not valid XML"),
        ("<!--", '<!DOCTYPE a [<!ENTITY b "c">]><!--', "entity"),
    ],
)
def test_broken_graphml_is_refused_with_its_cause(tmp_path, old, new, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, OFFICES.read_text().replace(old, new), "map.GraphML")


def test_graphml_takes_lengths_then_weights_then_the_straight_line(tmp_path):
    graph = networkx.path_graph(3)
    for vertex in graph:
        graph.nodes[vertex].update(x=3.0 * vertex, y=4.0 * vertex, priority=vertex + 1)
    for key, length_m in ((None, 5), ("weight", 7), ("length", 9)):
        networkx.set_edge_attributes(graph, length_m, key or "colour")
        found = read_graph(write_graph(tmp_path / "map.graphml", graph))
        assert found.distances_m[2, 0] == 2 * length_m
    assert found.priority.tolist() == [1, 2, 3]
    gephis = networkx.create_empty_copy(graph)
    gephis.add_edges_from(graph.edges, weight=1.0)
    with pytest.raises(UserError, match="every edge has the weight 1"):
        read_graph(write_graph(tmp_path / "map.graphml", gephis))
    del graph.edges[0, 1]["length"]
    with pytest.raises(UserError, match="from '0' to '1' has no length"):
        read_graph(write_graph(tmp_path / "map.graphml", graph))


def test_degrees_become_metres_and_a_graph_without_places_is_laid_out(tmp_path):
    roads = networkx.MultiDiGraph([(1, 2), (2, 1)], crs="epsg:4326")
    for vertex in roads:
        roads.nodes[vertex].update(x="8.5", y=f"47.00{vertex}")
    found = read_graph(write_graph(tmp_path / "roads.graphml", roads))
    assert found.distances_m[0, 1] == pytest.approx(111.2, abs=0.1)

    star = networkx.star_graph(6)
    networkx.set_edge_attributes(star, 10, "weight")
    found = read_graph(write_graph(tmp_path / "star.graphml", star))
    assert not found.placed and len(np.unique(found.centres_m, axis=0)) == 7


@pytest.mark.skipif(not FIELD_MAPS.is_dir(), reason="no folder of patrolling_sim's maps")
def test_the_fields_maps():
    graphs = {path.stem: read_graph(path) for path in FIELD_MAPS.glob("*.graph")}
    assert [len(graphs[name]) for name in ("example", "cumberland", "broughton")] == [29, 40, 163]
    assert graphs["ctcv"].centres_m[:, 0].min() < 0
    assert (graphs["move_base_arena"].distances_m != graphs["move_base_arena"].distances_m.T).any()
