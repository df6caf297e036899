"""The commands: they parse, call and print. Heavy imports are lazy."""
