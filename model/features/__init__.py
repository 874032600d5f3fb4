"""Item features as tokens and short vectors, built once a training."""
