"""Text normalization, PII masking and noise filters, as Arrow column operations."""
