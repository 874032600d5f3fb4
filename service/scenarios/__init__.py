"""Saved options for lists, the record of what they showed, and experiments between their variants."""
