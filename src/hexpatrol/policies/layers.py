"""Networks of ReLU layers, as model files hold them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hexpatrol.arrays import Floats
from hexpatrol.policies.model_file import Model

Layer = tuple[Floats, Floats]  # weights shaped (outputs, inputs), as torch has them, and biases


def layered_model(
    kind: str, layers: Iterable[tuple[ArrayLike, ArrayLike]], metadata: Mapping[str, Any]
) -> Model:
    arrays = {}
    for index, (weights, biases) in enumerate(layers):
        arrays[f"weights_{index}"] = np.array(weights, np.float32)
        arrays[f"biases_{index}"] = np.array(biases, np.float32)
    return Model("patrol", kind, arrays, metadata)


def layers_of(model: Model) -> list[Layer]:
    names = [(f"weights_{i}", f"biases_{i}") for i in range(len(model.arrays) // 2)]
    if not names or set(model.arrays) != {name for pair in names for name in pair}:
        raise ValueError("its arrays must be weights_0, biases_0, weights_1 and so on")
    return [(model.arrays[w].astype(float), model.arrays[b].astype(float)) for w, b in names]


def count_outputs(model: Model, inputs: int) -> int:
    """Raises ValueError unless the layers fit each other, and so many inputs."""
    width = inputs
    for index, (weights, biases) in enumerate(layers_of(model)):
        if biases.ndim != 1 or weights.shape != (len(biases), width):
            raise ValueError(
                f"layer {index} must take {width} values, but has weights shaped "
                f"{weights.shape} and biases shaped {biases.shape}"
            )
        if not (np.isfinite(weights).all() and np.isfinite(biases).all()):
            raise ValueError(f"layer {index} holds numbers that are not finite")
        width = len(biases)
    return width
