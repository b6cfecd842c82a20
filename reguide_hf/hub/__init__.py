"""Checkpoints and their grounding settings, model cards, and publishing to the Hub."""
