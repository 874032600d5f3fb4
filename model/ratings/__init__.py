"""What a user would think of an item: the prior over tastes, its posterior, and the calibration."""
