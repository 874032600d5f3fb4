"""Which table of a file to read, where its data starts, and which column is which."""
