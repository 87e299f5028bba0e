"""Predictions only, from the checkpoints of a learner elsewhere."""
