"""Fitted learners as plain data, so that a saved model holds no code."""

from functools import lru_cache
from typing import Any, Literal

import msgspec
import numpy as np
lazy import lightgbm
lazy import xgboost

from settlewatch.domain.arrays import Floats, Indices
from settlewatch.domain.errors import require_extra


class Linear(msgspec.Struct, frozen=True, tag="linear"):
    constant: float
    slopes: Floats

    def predict(self, matrix: Floats) -> Floats:
        return self.constant + matrix[:, : len(self.slopes)] @ self.slopes


class Network(msgspec.Struct, frozen=True, tag="network"):
    activation: Literal["relu", "tanh", "logistic"]
    weights: list[Floats]
    biases: list[Floats]

    def predict(self, matrix: Floats) -> Floats:
        for weights, biases in zip(self.weights[:-1], self.biases, strict=False):
            matrix = matrix @ weights + biases
            if self.activation == "relu":
                matrix = np.maximum(matrix, 0)
            elif self.activation == "tanh":
                matrix = np.tanh(matrix)
            else:
                matrix = (1 + np.tanh(matrix / 2)) / 2
        return (matrix @ self.weights[-1] + self.biases[-1]).ravel()


class Tree(msgspec.Struct, frozen=True):
    """A regression tree, by node. A leaf has children -1, and `number` is its value."""

    children: Indices
    feature: Indices
    number: Floats

    def __post_init__(self) -> None:
        if ((self.children >= 0) & (self.children <= np.arange(len(self.number))[:, None])).any():
            raise ValueError("a tree has a loop")

    def predict(self, matrix: np.ndarray) -> Floats:
        node, rows = np.zeros(len(matrix), np.intp), np.arange(len(matrix))
        while len(rows := rows[self.children[node[rows], 0] >= 0]):
            here = node[rows]
            right = matrix[rows, self.feature[here]] > self.number[here]
            node[rows] = self.children[here, right.astype(np.intp)]
        return self.number[node]


class Forest(msgspec.Struct, frozen=True, tag="forest"):
    trees: list[Tree]

    def predict(self, matrix: Floats) -> Floats:
        single = matrix.astype(np.float32)  # As the trees were grown.
        # The middle trees' mean, which one misreported building cannot pull far.
        ordered = np.sort([tree.predict(single) for tree in self.trees], axis=0)
        return ordered[len(ordered) // 5 : len(ordered) - len(ordered) // 5].mean(axis=0)


class Kernel(msgspec.Struct, frozen=True, tag="kernel"):
    """The mean of a Gaussian process, with the Matern 3/2 kernel or, if `rough`, the 1/2."""

    scales: Floats
    points: Floats
    weights: Floats
    rough: bool = False

    def predict(self, matrix: Floats) -> Floats:
        blocks = np.array_split(matrix * self.scales, len(matrix) // 2000 + 1)
        return np.concatenate([matern(b, self.points)[self.rough] @ self.weights for b in blocks])


def matern(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """The 3/2 kernel, and the 1/2, which is also its slope against -distance**2 / 2."""
    squared = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    distance = np.sqrt(np.maximum(squared, 0))
    decay = np.exp(-distance)
    return (1 + distance) * decay, decay


class Boosted(msgspec.Struct, frozen=True, tag="boosted"):
    """Boosted trees, in the library's own text format."""

    library: Literal["lightgbm", "xgboost"]
    text: str

    def predict(self, matrix: Floats) -> Floats:
        booster = _booster(self.library, self.text)
        if self.library == "lightgbm":
            return booster.predict(matrix, num_threads=1)
        return booster.inplace_predict(matrix).astype(float)


@lru_cache(maxsize=16)
def _booster(library: str, text: str) -> Any:
    require_extra("offline", library)
    if library == "lightgbm":
        return lightgbm.Booster(model_str=text)
    return xgboost.Booster({"nthread": 1}, model_file=bytearray(text.encode()))


type Fitted = Linear | Network | Forest | Kernel | Boosted
