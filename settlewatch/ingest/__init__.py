"""From the outbox, over MQTT, to the store."""
