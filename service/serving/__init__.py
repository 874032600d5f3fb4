"""What a process that answers keeps in memory, and how it answers from that.

Three things are kept, each for as long as it is true: the loaded model, the catalogue, and users' profiles.
"""
