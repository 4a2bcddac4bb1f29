"""The training loop, optimizer, checkpoints, and the pre-training and fine-tuning recipes."""
