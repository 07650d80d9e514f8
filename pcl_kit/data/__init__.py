"""Files, published data sets, built-in shapes, augmentation and rendering."""
