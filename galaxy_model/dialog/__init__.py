"""The task database, state value normalization and the target codec. Does not import torch."""
