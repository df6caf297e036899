"""The attention LSTM for series: pretrained on simulated ones, and run in numpy."""

import numpy as np

from settlewatch.domain.arrays import Floats
from settlewatch.forecast.recurrent import run_network
from settlewatch.forecast.series.features import LEADS, Features
from settlewatch.forecast.series.weights import load_weights


def lstm_quantiles(features: Features) -> tuple[Floats, Floats, Floats]:
    """The median change at each lead, and its distances to the 5 and 95 % points.

    All are in the features' unit, so that "below" is toward smaller values only where that is
    positive.
    """
    output, _ = run_network(load_weights("lstm"), features.sequence, features.summary)
    median, below, above = output.astype(float).reshape(-1, 3, len(LEADS)).transpose(1, 0, 2)
    return median, np.exp(np.clip(below, -8, 4)), np.exp(np.clip(above, -8, 4))
