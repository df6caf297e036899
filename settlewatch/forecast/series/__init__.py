"""Forecasts of one series, with intervals."""
