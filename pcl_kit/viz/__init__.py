"""Figures, 3-D views, tables and the HTML report."""
