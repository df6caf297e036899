"""Grade, forecast and alarm on a schedule: batches, checkpoints, the pool and delivery."""
