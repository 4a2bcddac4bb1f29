"""Tokenizer, examples, datasets, samplers and collation."""
