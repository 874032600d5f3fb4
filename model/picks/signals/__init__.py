"""Simple recommenders, one a file, and `features.py`, which turns their scores into the inputs of the ranker."""
