"""One file that holds all of a site that cannot be rebuilt."""
