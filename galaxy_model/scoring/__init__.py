"""Benchmark metrics computed from predictions. Does not import torch."""
