"""Train a model on scenarios."""
