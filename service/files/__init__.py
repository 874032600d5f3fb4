"""Import and export.

A file is unpacked (`sources`) and opened as a table (`formats`), its columns are recognised (`layout`), its
cells are read and checked (`ratings`, `catalogue`), and all of it is stored in one transaction (`importing`).
"""
