"""Grading and forecasting as jobs, and the pool of processes or cluster that runs them."""
