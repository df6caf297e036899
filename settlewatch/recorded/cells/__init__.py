"""What one cell's text says: a number, a date, a unit or a known word."""
