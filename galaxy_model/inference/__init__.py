"""Prediction, generation, metrics, labeling and chat with a trained run."""
