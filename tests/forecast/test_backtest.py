import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from settlewatch.forecast.series.backtest import backtest, days_ahead, readings_ahead, score
from settlewatch.forecast.series.combination import model_weights
from settlewatch.forecast.series.features import LEADS, features_at
from settlewatch.forecast.series.history import History
from settlewatch.forecast.series.prediction import Forecast, look_ahead


def test_a_forecaster_sees_only_the_past_and_is_scored_by_hand():
    history, seen = History(np.array([-20.0, -19, -18, -11, 0]), np.array([0.0, 1, 3, 7, 8])), []

    def one_more(past, ahead):
        seen.append((past.day.tolist(), ahead.tolist()))
        median = np.full(len(ahead), past.value[-1] + 1)
        return Forecast(median, median - 1, median + 1, "one more")

    horizons = [readings_ahead(1), days_ahead(7), days_ahead(90)]
    trials = backtest(history, one_more, horizons, np.array([1, 2]))
    assert seen == [([-1, 0], [1, 8]), ([-2, -1, 0], [7])]
    assert list(trials) == ["next reading", "7 days"]
    result = score(history, trials["next reading"])
    assert (result.count, result.error, result.naive_error, result.inside_share) == (2, 2, 3, 0.5)


@given(st.integers(1, 400), st.integers(0, 99))
def test_features_do_not_see_past_their_origin(origin, seed):
    value = np.random.default_rng(seed).standard_normal(500).cumsum()
    whole, cut = (
        features_at(v, np.ones(len(v)), np.array([origin]), 1.0)
        for v in (value, value[: origin + 1])
    )
    for name in ("sequence", "summary", "unit"):
        assert getattr(whole, name) == pytest.approx(getattr(cut, name), abs=1e-6)


def test_weights_start_at_the_priors_and_go_to_the_model_that_was_right():
    outcomes = np.ones((30, len(LEADS)))
    forecasts, priors = np.array([0.2 * outcomes, 0.9 * outcomes]), np.array([3.0, 1.0])
    assert model_weights(forecasts, outcomes, 0 * outcomes, priors)[:, 0] == pytest.approx(
        [0.75, 0.25]
    )
    assert model_weights(forecasts, outcomes, outcomes, priors)[1].min() > 0.99


def test_auto_beats_the_last_value_on_measured_series(data_dir):
    from benchmarks.forecast_score import measured_series, score_cells, summary

    figures = summary(score_cells(list(measured_series()), look_ahead, origins=15))
    assert figures["score"] < 0.75
    assert 0.86 < figures["inside 90 %"] < 0.94
