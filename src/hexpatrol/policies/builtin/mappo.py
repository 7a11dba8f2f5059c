"""One network that rates each edge, shared by the team, as `examples/mappo.py` trains it."""

import numpy as np

from hexpatrol.arrays import Ints
from hexpatrol.policies.base import Briefing, ModelPolicy, View
from hexpatrol.policies.features import FEATURES, edge_features
from hexpatrol.policies.layers import count_outputs, layers_of
from hexpatrol.policies.model_file import Model
from hexpatrol.policies.places import Arrivals, PlacePolicy


class Mappo(ModelPolicy, PlacePolicy):
    """It draws an edge by the softmax of the ratings, as in training, which also parts agents."""

    def __init__(self, briefing: Briefing, model: Model) -> None:
        super().__init__(briefing, model)
        self._layers = layers_of(model)

    @classmethod
    def check(cls, model: Model) -> None:
        if (outputs := count_outputs(model, len(FEATURES))) != 1:
            raise ValueError(f"it has {outputs} outputs, not one rating")

    def choose(self, view: View, at: Arrivals) -> Ints:
        options = self.graph.neighbours[at.places]
        values = edge_features(self, view, at)[options >= 0]
        for weights, biases in self._layers[:-1]:
            values = np.maximum(values @ weights.T + biases, 0)
        ratings = np.full(options.shape, -np.inf)
        ratings[options >= 0] = values @ self._layers[-1][0][0]
        odds = np.exp(ratings - ratings.max(axis=1, keepdims=True)).cumsum(axis=1)
        edges = (odds > self.chances(view, at) * odds[:, -1:]).argmax(axis=1)
        return np.asarray(options[np.arange(len(edges)), edges])
