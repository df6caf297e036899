"""One catalogue a language, and what puts keys and values into words."""
