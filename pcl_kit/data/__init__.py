"""Collections of shapes and scenes, generated data, preparing and augmenting."""
