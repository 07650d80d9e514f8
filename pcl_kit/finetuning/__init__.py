"""Training with true labels."""
