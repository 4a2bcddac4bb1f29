"""The run directory and Hub downloads."""
