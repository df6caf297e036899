"""The time of each row of a table."""
