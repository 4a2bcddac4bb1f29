"""Corpus statistics and the HTML report."""
