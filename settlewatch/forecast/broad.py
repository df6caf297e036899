"""A broad learning system that takes new rows and new nodes without a refit.

After Chen Yonghong et al., "Structural settlement prediction based on broad learning". The output
weights are (ridge I + A'A)^-1 A'Y. Only the triangular factor of the bracket is updated, which
stays accurate at the paper's tiny ridge where updating an inverse would not.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.linalg.lapack import dtpqrt

from settlewatch.domain.arrays import Floats
from settlewatch.forecast.nodes import Nodes, draw_nodes


@dataclass(frozen=True)
class Preset:
    groups: int
    group_size: int
    enhancement: int
    ridge: float


PAPER = Preset(groups=12, group_size=12, enhancement=15, ridge=2.0**-20)


class BroadLearner:
    """A ridge regression on random nodes. Inputs and targets have one row for each example."""

    def __init__(self, nodes: Nodes, ridge: float, output_size: int) -> None:
        self.nodes = nodes
        self.ridge = ridge
        size = nodes.mapping.shape[1] + nodes.enhancing.shape[1]
        # The factor grows at its end, while a new feature group lands amid the nodes' own order.
        self._order = np.arange(size)
        self._factor = np.sqrt(ridge) * np.eye(size, order="F")
        self._cross = np.zeros((size, output_size))
        self._rows: list[tuple[Floats, Floats]] = []
        self._weights: Floats | None = None

    @classmethod
    def fit(
        cls, inputs: Floats, targets: Floats, preset: Preset, random: Generator
    ) -> BroadLearner:
        nodes = draw_nodes(inputs, preset.groups, preset.group_size, preset.enhancement, random)
        learner = cls(nodes, preset.ridge, targets.shape[1])
        learner.add_rows(inputs, targets)
        return learner

    @property
    def weights(self) -> Floats:
        """The output weights, from `nodes.activate` to the outputs."""
        if self._weights is None:
            solved = cho_solve((self._factor, False), self._cross, check_finite=False)
            self._weights = solved[np.argsort(self._order)]
        return self._weights

    def predict(self, inputs: Floats) -> Floats:
        return self.nodes.activate(inputs) @ self.weights

    def add_rows(self, inputs: Floats, targets: Floats) -> None:
        """Learn from more examples, at a cost that does not grow with those before."""
        active = self.nodes.activate(inputs)[:, self._order]
        self._factor = dtpqrt(0, min(32, len(self._order)), self._factor, active)[0]
        self._cross += active.T @ targets
        self._rows.append((inputs.copy(), targets.copy()))
        self._weights = None

    def add_enhancement_nodes(self, count: int, random: Generator) -> None:
        inputs, targets = map(np.vstack, zip(*self._rows, strict=True))
        nodes = self.nodes.with_enhancement(inputs, count, random)
        self._widen(nodes, len(self._order), count, inputs, targets)

    def add_feature_group(self, size: int, random: Generator) -> None:
        """Add feature nodes. Enhancement nodes added from now on also draw on them."""
        inputs, targets = map(np.vstack, zip(*self._rows, strict=True))
        nodes = self.nodes.with_feature_group(inputs, size, random)
        self._widen(nodes, self.nodes.mapping.shape[1], size, inputs, targets)

    def _widen(self, nodes: Nodes, place: int, count: int, inputs: Floats, targets: Floats) -> None:
        """Border the factor with the `count` nodes that are new at `place`."""
        active = nodes.activate(inputs)
        order = np.where(self._order < place, self._order, self._order + count)
        old, new = active[:, order], active[:, place : place + count]
        border = solve_triangular(self._factor, old.T @ new, trans="T")
        # What the old nodes cannot explain of the new, as a sum of squares: never indefinite.
        blend = solve_triangular(self._factor, border)
        rest = new - old @ blend
        corner = cholesky(rest.T @ rest + self.ridge * (blend.T @ blend + np.eye(count)))
        self._factor = np.block([[self._factor, border], [np.zeros_like(border.T), corner]])
        self._cross = np.vstack([self._cross, new.T @ targets])
        self._order = np.concatenate([order, np.arange(place, place + count)])
        self.nodes, self._weights = nodes, None
