"""The steps that workers, `status` and replay share."""
