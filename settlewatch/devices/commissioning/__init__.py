"""Setting up a bus: scan, probe, the lift test and changing an address."""
