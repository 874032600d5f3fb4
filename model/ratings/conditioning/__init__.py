"""The prior conditioned on one user's ratings: equations (5) to (7) of docs/model.md.

Read `textbook.py` first. `fast.py` gives the same answers from the kernels of `solve.py` and `moments.py`, and is the
one that is served.
"""
