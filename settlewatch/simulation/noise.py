"""Random numbers addressed by time, so that a reading is the same however it is asked for."""

import zlib

import numpy as np
from numpy.typing import NDArray

from settlewatch.domain.arrays import Floats


class Noise:
    def __init__(self, seed: int) -> None:
        self._seed = seed

    def uniform(self, stream: str, index: NDArray[np.int64]) -> Floats:
        """In (0, 1), by the SplitMix64 mixing function."""
        key = zlib.crc32(f"{self._seed}/{stream}".encode())
        bits = (index.astype(np.uint64) + np.uint64(key << 32)) * np.uint64(0x9E3779B97F4A7C15)
        bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        return (((bits ^ bits >> np.uint64(31)) >> np.uint64(11)) + 0.5) / 2**53

    def normal(self, stream: str, index: NDArray[np.int64]) -> Floats:
        radius = np.sqrt(-2 * np.log(self.uniform(stream, index)))
        return radius * np.cos(2 * np.pi * self.uniform(f"{stream}/angle", index))

    def constant(self, stream: str, low: float, high: float) -> float:
        return low + (high - low) * float(self.uniform(stream, np.zeros(1, np.int64))[0])

    def wander(self, stream: str, position: Floats) -> Floats:
        """A smooth curve through independent normal values at the whole positions."""
        index = np.floor(position).astype(np.int64)
        share = (1 - np.cos(np.pi * (position - index))) / 2
        return self.normal(stream, index) * (1 - share) + self.normal(stream, index + 1) * share
