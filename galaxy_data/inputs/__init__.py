"""Downloading, finding, extracting and parsing input files."""
