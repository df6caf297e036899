"""Upkeep of a site: doctor, backup, provisioning, drills, import and export."""
