"""Figures, 3-D views and tables."""
