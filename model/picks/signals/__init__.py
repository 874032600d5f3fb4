"""What a user's picks say about the items. `tables.py` is what a training fits, and the kernels read it in turn:

history.py       the user's distinct items, and how much each counts
first_stage.py   the candidates
features.py      the named inputs of the ranker, for those candidates
"""
