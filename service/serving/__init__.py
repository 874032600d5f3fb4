"""What a process that answers keeps in memory: the catalogue, the live model, and the two joined."""
