"""The hidden layer of a broad learning system (BLS): feature groups and enhancement nodes."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from settlewatch.domain.arrays import Floats

_SPARSITY = 1e-3
_ADMM_ROUNDS = 50


@dataclass(frozen=True)
class Nodes:
    """Both matrices have the bias in their first row."""

    mapping: Floats  # inputs to feature nodes
    enhancing: Floats  # feature nodes to enhancement nodes

    def features(self, inputs: Floats) -> Floats:
        return inputs @ self.mapping[1:] + self.mapping[0]

    def activate(self, inputs: Floats) -> Floats:
        """[Z | H] of the paper: the feature nodes, then the enhancement nodes."""
        features = self.features(inputs)
        return np.hstack([features, np.tanh(features @ self.enhancing[1:] + self.enhancing[0])])

    def with_feature_group(self, inputs: Floats, size: int, random: Generator) -> Nodes:
        """Add random features, refined by a sparse autoencoder and scaled to unit spread."""
        biased = np.hstack([np.ones((len(inputs), 1)), inputs])
        group = sparse_decoder(biased @ random.uniform(-1, 1, (biased.shape[1], size)), biased).T
        spread = (biased @ group).std(0)
        group /= np.where(spread > 1e-12, spread, 1)
        return Nodes(np.hstack([self.mapping, group]), np.pad(self.enhancing, ((0, size), (0, 0))))

    def with_enhancement(self, inputs: Floats, count: int, random: Generator) -> Nodes:
        """Add random mixes of the feature nodes, centred and scaled to where tanh bends."""
        mix = random.standard_normal((self.mapping.shape[1], count))
        mixed = self.features(inputs) @ mix
        gain = 1 / np.where(mixed.std(0) > 1e-12, mixed.std(0), 1)
        bias = random.uniform(-1.5, 1.5, count) - gain * mixed.mean(0)
        return replace(self, enhancing=np.hstack([self.enhancing, np.vstack([bias, gain * mix])]))


def draw_nodes(
    inputs: Floats, groups: int, group_size: int, enhancement: int, random: Generator
) -> Nodes:
    nodes = Nodes(np.zeros((inputs.shape[1] + 1, 0)), np.zeros((1, 0)))
    for _ in range(groups):
        nodes = nodes.with_feature_group(inputs, group_size, random)
    return nodes.with_enhancement(inputs, enhancement, random)


def sparse_decoder(codes: Floats, inputs: Floats, sparsity: float = _SPARSITY) -> Floats:
    """Minimise |codes W - inputs|^2 / 2n + sparsity |W|_1 by ADMM, all columns at once."""
    inverse = np.linalg.inv(codes.T @ codes / len(codes) + np.eye(codes.shape[1]))
    start = inverse @ codes.T @ inputs / len(codes)
    sparse, dual = np.zeros_like(start), np.zeros_like(start)
    for _ in range(_ADMM_ROUNDS):
        dense = start + inverse @ (sparse - dual) + dual
        dual = np.clip(dense, -sparsity, sparsity)
        sparse = dense - dual
    return sparse
