"""Readers of recorded files, as loggers and people save them."""
