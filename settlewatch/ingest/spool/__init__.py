"""What waits on disk: the outbox, the inbox and the messages that were set aside."""
