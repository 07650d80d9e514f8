"""Pose and rendering."""
