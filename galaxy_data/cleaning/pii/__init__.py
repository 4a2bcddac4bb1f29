"""Detection of personally identifiable information (PII) in one string."""
