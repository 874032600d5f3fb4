"""Ratings and interactions from a table, read and checked a column at a time."""
