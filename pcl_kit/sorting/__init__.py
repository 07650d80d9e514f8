"""A user's collection: folder in, results out."""
