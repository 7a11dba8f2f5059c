"""The paper's DDPG actor: ReLU layers, then tanh outputs for the heading's sine and cosine."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hexpatrol.arrays import Floats
from hexpatrol.policies.base import Briefing, ModelPolicy, View
from hexpatrol.policies.layers import count_outputs, layered_model, layers_of
from hexpatrol.policies.model_file import Model
from hexpatrol.world.rules import OBSERVATION_SIZE


def actor_model(
    layers: Iterable[tuple[ArrayLike, ArrayLike]], metadata: Mapping[str, Any] | None = None
) -> Model:
    """Any network of this form, such as a Stable-Baselines3 DDPG or TD3 actor, as a model."""
    return layered_model("ddpg", layers, metadata or {})


class Ddpg(ModelPolicy):
    def __init__(self, briefing: Briefing, model: Model) -> None:
        super().__init__(briefing, model)
        self._layers = layers_of(model)
        # Arrays this large would be mapped and unmapped at every step.
        self._sums = [np.empty((briefing.rows, len(biases))) for _, biases in self._layers]

    @classmethod
    def check(cls, model: Model) -> None:
        if (width := count_outputs(model, OBSERVATION_SIZE)) != 2:
            raise ValueError(f"it has {width} outputs, not a sine and a cosine")

    def outputs(self, inputs: Floats) -> Floats:
        """(sine, cosine) for each row of seven inputs."""
        for (weights, biases), sums in zip(self._layers, self._sums, strict=True):
            inputs = np.matmul(inputs, weights.T, out=sums)
            inputs += biases
            if sums is not self._sums[-1]:
                np.maximum(inputs, 0.0, out=inputs)
        return np.tanh(inputs)

    def act(self, view: View) -> Floats:
        return self.outputs(view.values / self.briefing.rules.obstacle_value)[:, ::-1]
