"""Clustering whole shapes. Nothing in here receives a true label."""
