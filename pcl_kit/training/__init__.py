"""The training loop, checkpoints and profiles."""
