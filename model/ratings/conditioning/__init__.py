"""The prior conditioned on one user's ratings: equations (5) to (7) of docs/model.md.

Read `textbook.py` first. `fast.py` gives the same answers, and is the one that is served.
"""
