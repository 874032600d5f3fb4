"""From the Gaussian posterior to a distribution over the levels of the scale."""
