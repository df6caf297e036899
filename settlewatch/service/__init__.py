"""Roles, their supervision and the demo: wiring only."""
