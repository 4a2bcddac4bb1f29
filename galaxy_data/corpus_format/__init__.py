"""The stored corpus format: schemas, manifest, dataset card, shard I/O and the leak index."""
