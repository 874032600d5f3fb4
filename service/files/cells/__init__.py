"""What one cell holds: text, a number, a time or markup. A column is read as a whole where one cell leaves doubt."""
