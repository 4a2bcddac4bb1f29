"""Renders the results and log records of the public functions for a terminal."""
