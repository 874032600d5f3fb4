"""What a user would think of an item: the Gaussian process prior, its posterior, and the calibration."""
