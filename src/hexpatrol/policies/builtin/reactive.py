"""Conscientious Reactive, of Machado, Ramalho, Zucker and Drogoul."""

import numpy as np

from hexpatrol.arrays import Ints
from hexpatrol.policies import View
from hexpatrol.policies.places import TIE_BREAK, Arrivals, PlacePolicy


class Reactive(PlacePolicy):
    """The neighbour that this agent itself has left longest, with ties at random."""

    sees = "position"

    def choose(self, view: View, at: Arrivals) -> Ints:
        options = self.graph.neighbours[at.places]
        ratings = self.idleness_s(view, at, options)
        ratings += TIE_BREAK * self.chances(view, at, options.shape[1])
        best = np.where(options < 0, -1, ratings).argmax(axis=1)
        return np.asarray(options[np.arange(len(best)), best])
