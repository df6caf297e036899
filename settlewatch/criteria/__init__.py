"""Each criterion once."""
