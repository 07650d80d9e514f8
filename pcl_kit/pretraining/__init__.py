"""Learning a feature model without labels."""
