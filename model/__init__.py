"""The recommender as a plain library: arrays in, frozen values out."""
