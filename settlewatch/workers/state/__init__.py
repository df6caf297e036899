"""What the workers keep between passes, in state.sqlite, and the work that follows from it."""
