"""Forecasts of a deformation series, with intervals. See docs/forecasting.md."""

from settlewatch.forecast.series.prediction import MODELS, Forecast, predict

__all__ = ["MODELS", "Forecast", "predict"]
