"""Days until a limit is reached."""
