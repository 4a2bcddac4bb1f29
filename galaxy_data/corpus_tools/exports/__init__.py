"""The writers behind `export`, one module for each format, and their shared selection, card and staging."""
