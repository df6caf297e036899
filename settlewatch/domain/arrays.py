"""The array types that the packages share."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Floats32 = NDArray[np.float32]
type Integers = NDArray[np.int64]
type Indices = NDArray[np.intp]
