"""Memory and work grow no faster than the job."""

import tracemalloc

import numpy as np
import pytest
import shapely
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from hexpatrol.navigation.roadmap import flood, roadmap_of
from hexpatrol.policies.catalogue import builtin_names, find_policy
from hexpatrol.policies.cell_notes import CellNotes
from hexpatrol.team.runner import PolicyRunner
from rough_sites import rough_polygon, run_on

SMALL, LARGE = (run_on(shapely.box(0, 0, side_m, side_m)) for side_m in (100, 900))


@pytest.mark.parametrize(
    "policy", [name for name in builtin_names() if not find_policy(name).max_cells]
)
def test_a_further_agent_costs_no_memory_for_each_cell(policy):
    run = run_on(shapely.box(0, 0, 30, 30), policy=policy, agents=200)

    def held_bytes(arena, agents):
        tracemalloc.start()
        runner = PolicyRunner(run.policies[0], run.scenario, arena.rules, arena, 0, range(agents))
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        assert runner.rows == agents
        return held

    def bytes_an_agent(arena):
        PolicyRunner(run.policies[0], run.scenario, arena.rules, arena, 0, 0)  # fills the caches
        return (held_bytes(arena, 200) - held_bytes(arena, 100)) / 100

    assert bytes_an_agent(LARGE.arena) - bytes_an_agent(SMALL.arena) < len(LARGE.arena.grid) / 4


@pytest.mark.parametrize("cells", [1, 64, 150, 100_000])
def test_cell_notes_read_as_a_full_table_does(cells):
    rng, rows = np.random.default_rng(cells), np.arange(3)
    notes, table = CellNotes(3, cells, np.int32(-1)), np.full((3, cells + 1), -1)
    for step in range(400):
        some = rows[rng.random(3) < 0.8]
        written = rng.integers(0, cells, len(some))
        notes.write(some, written, step)
        table[some, written] = step
    every = np.arange(-1, cells)
    np.testing.assert_array_equal(notes.read(rows[:, None], every), table[:, every])
    assert sorted(notes.written(1)[0]) == np.flatnonzero(table[1] >= 0).tolist()


@pytest.mark.parametrize("seed", range(3))
def test_a_flood_gives_the_least_costs_and_follows_each_link_once(seed):
    graph, followed = roadmap_of(run_on(rough_polygon(seed)).arena).graph, []

    class Counted:
        def __getitem__(self, link):
            followed.append(link)
            return graph.cells[link]

    costs = flood.py_func(graph._replace(cells=Counted()), 0, -1, 0)
    least = dijkstra(csr_matrix((graph.costs, graph.cells, graph.starts)), indices=0)
    np.testing.assert_array_equal(costs, least)
    assert sorted(followed) == list(range(len(graph.cells)))
