"""Dynamic Task Assignment by auctions, of Farinelli, Iocchi and Nardi: their partitioning variant.

On its way to one goal, an agent auctions the next. A message is the place that it asks for and its
bid, and then pairs of a place and a bid that answer others.
"""

from functools import lru_cache
from typing import Annotated, NamedTuple

import numpy as np
from numba import njit
from pydantic import Field

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.policies import Briefing, View
from hexpatrol.policies.places import Arrivals, PlacePolicy
from hexpatrol.sites.graph import PlaceGraph
from hexpatrol.sites.options import MAX_VERTICES

_AUCTION_STEPS = 2  # for a request to be heard, and its answers
_MOST_ANSWERS = 16
_OVERDUE_SIGMAS = 2.0


class _Books(NamedTuple):
    """Each has a row for each agent."""

    agents: Ints
    bids: Floats  # the best known for each place
    owners: Ints  # and whose it is
    tried: Bools  # the places that were lost since it last won one
    chosen_s: Floats  # when a team-mate last set off for each place
    centres: Ints  # of the places that it owns
    goals: Ints
    won: Ints  # the goal after that, or -1
    asked: Ints  # the place that is being auctioned, or -1
    asked_steps: Ints
    heard_steps: Ints  # of each team-mate's last message


@lru_cache(maxsize=4)
def _hop_counts(graph: PlaceGraph) -> Floats:
    """The edges on the shortest way from each place to each."""
    counts = np.where(np.isfinite(graph.distances_m), 0, np.inf)
    goals = np.arange(len(graph))
    places = goals[:, None].repeat(len(graph), axis=1)
    while (going := (hops := graph.next_hops[places, goals]) != places).any():
        counts, places = counts + going, hops
    return counts


@njit(cache=True)
def _bid(books: _Books, distances_m: Floats, row: int, place: int) -> float:
    if place == books.goals[row] or place == books.won[row]:
        return 0.0
    owned = (books.owners[row] == books.agents[row]).sum()
    return float(np.float32(distances_m[place, books.centres[row]] * (1 + owned)))  # as it is sent


@njit(cache=True)
def _recentre(books: _Books, distances_m: Floats, row: int) -> None:
    owned, least_m = np.flatnonzero(books.owners[row] == books.agents[row]), np.inf
    for place in owned:
        sum_m = distances_m[place][owned].sum()
        if sum_m < least_m:
            books.centres[row], least_m = place, sum_m


@njit(cache=True)
def _enter(books: _Books, distances_m: Floats, row: int, place: int, bid: float, by: int) -> None:
    """Two that ask at once would both give way to an equal bid, so the lower number keeps it."""
    own, owner = books.agents[row], books.owners[row, place]
    keeps = place == books.asked[row] and owner == own and own < by
    if bid < books.bids[row, place] or (bid == books.bids[row, place] and not keeps):
        books.bids[row, place], books.owners[row, place] = bid, by
        if (owner == own) != (by == own):
            _recentre(books, distances_m, row)


@njit(cache=True)
def _answer(
    books: _Books, distances_m: Floats, row: int, heard: Floats, by: int, out: Floats
) -> None:
    """Enter one team-mate's message, and add to `out` any better bid for what it asks."""
    for pair in range(0, len(heard) - 1, 2):
        if 0 <= heard[pair] < len(distances_m):
            _enter(books, distances_m, row, int(heard[pair]), heard[pair + 1], by)
    if len(heard) and 0 <= heard[0] < len(distances_m) and heard[0] != books.asked[row]:
        place, own = int(heard[0]), books.agents[row]
        _enter(books, distances_m, row, place, _bid(books, distances_m, row, place), own)
        pair = 2 + np.isfinite(out[2:]).sum()
        if books.owners[row, place] == own and pair < len(out):
            out[pair], out[pair + 1] = place, books.bids[row, place]


@njit(cache=True)
def _trade(
    books: _Books, distances_m: Floats, heard: Floats, held: Ints, sent_steps: Ints, out: Floats
) -> None:
    for row, snapshot in enumerate(held):
        for mate, step in enumerate(sent_steps[row]):
            if step > books.heard_steps[row, mate] and mate != books.agents[row]:
                books.heard_steps[row, mate] = step
                _answer(books, distances_m, row, heard[snapshot, mate], mate, out[row])


@njit(cache=True)
def _auction(
    books: _Books,
    distances_m: Floats,
    hops: Floats,
    rows: Ints,
    idleness_s: Floats,
    hop_s: float,
    step: int,
    out: Floats,
) -> None:
    """Close each row's auction, if it has one, and open the next unless it has won."""
    for index, row in enumerate(rows):
        idle_s, start, place = idleness_s[index], books.goals[row], books.asked[row]
        if place >= 0:
            overdue = idle_s[place] > idle_s.mean() + _OVERDUE_SIGMAS * idle_s.std()
            grabs = overdue and hops[start, place] <= 1 and books.bids[row, place] > 0
            books.asked[row] = -1
            if books.owners[row, place] == books.agents[row] or grabs:
                books.won[row], books.tried[row] = place, False
                _recentre(books, distances_m, row)
                continue
        utilities = np.where(hops[start] < np.inf, idle_s - hop_s * hops[start], -np.inf)
        utilities[start] = -np.inf
        if utilities[~books.tried[row]].max() == -np.inf:
            books.tried[row] = False
        place = np.where(books.tried[row], -np.inf, utilities).argmax()
        if place != start:
            out[row, 0], out[row, 1] = place, _bid(books, distances_m, row, place)
            books.bids[row, place], books.owners[row, place] = out[row, 1], books.agents[row]
            books.tried[row, place], books.asked[row], books.asked_steps[row] = True, place, step


class Dtap(PlacePolicy):
    """An idle, near place that it wins, by bidding its distance from the middle of its own."""

    max_cells = MAX_VERTICES

    def __init__(self, briefing: Briefing, hop_cost: Annotated[float, Field(ge=0)] = 2.0) -> None:
        """An edge on the way outweighs `hop_cost` seconds of idleness for each place of the map."""
        super().__init__(briefing)
        rows, places = briefing.rows, len(self.graph)
        self._hop_s, self._hops = float(hop_cost * places), _hop_counts(self.graph)
        self._books = _Books(
            agents=briefing.agents,
            bids=np.full((rows, places), np.inf),
            owners=np.full((rows, places), -1),
            tried=np.zeros((rows, places), bool),
            chosen_s=np.full((rows, places), -np.inf),
            heard_steps=np.full((rows, len(briefing.team_speeds_m_s)), -1),
            **{
                key: np.full(rows, -1)
                for key in ("centres", "goals", "won", "asked", "asked_steps")
            },
        )

    def listen(self, view: View) -> None:
        books, shared, distances_m = self._books, view.shared, self.graph.distances_m
        rows, now_s = np.arange(self.briefing.rows), view.step * self.briefing.rules.step_s
        if books.goals[0] < 0:
            books.goals[:] = books.centres[:] = self.bound_for
        self.messages = out = np.full(
            (len(rows), 2 + 2 * min(len(shared.positions_m[0]), _MOST_ANSWERS)), np.nan
        )
        sent_steps = view.step - shared.age_steps[:, None] - shared.silent_steps[shared.snapshot]
        sent_steps[(shared.intents.policy != self.briefing.policy)[shared.snapshot]] = -1
        _trade(books, distances_m, shared.intents.message, shared.snapshot, sent_steps, out)
        intended = self.intentions(view, rows)
        hearers, mates = np.nonzero(intended >= 0)
        books.chosen_s[hearers, intended[hearers, mates]] = now_s

        over = (books.asked < 0) | (view.step >= books.asked_steps + _AUCTION_STEPS)
        rows = rows[over & (books.won < 0)]
        at = Arrivals(rows, books.goals[rows], np.full(len(rows), now_s))
        idleness_s = self.idleness_s(view, at, np.arange(len(self.graph))[None])
        idleness_s = np.minimum(idleness_s, now_s - books.chosen_s[rows])
        _auction(books, distances_m, self._hops, rows, idleness_s, self._hop_s, view.step, out)

    def choose(self, view: View, at: Arrivals) -> Ints:
        books = self._books
        rows = at.rows[(books.goals[at.rows] == at.places) & (books.won[at.rows] >= 0)]
        books.goals[rows], books.won[rows] = books.won[rows], -1
        return np.asarray(books.goals[at.rows])
