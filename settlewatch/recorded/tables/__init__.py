"""From a file's bytes to tables with named columns."""
