"""Import and export.

A file is opened as a table (`formats`), and its columns are recognised (`layouts`). Its `cells` are read and checked as
ratings and interactions (`events`) or as `items`, and all of it is stored in one transaction (`importing`).
"""
