"""Ratings and interactions from a table, read and checked a column at a time. Start at `reading`.

Whatever has an entry for each row is `Spooled`, so memory follows the distinct texts, such as ids, and not the rows.
"""
