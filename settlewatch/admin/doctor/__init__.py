"""Checks of a site's surroundings, each with its remedy. None sends a message or a reading."""
