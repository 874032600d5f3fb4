"""Items from a table: their rows are joined, and their columns become features. Start at `reading`."""
