"""The web page and API, reports and plots."""
