"""The corpus build: source selection, download, ingestion, deduplication and publishing."""
