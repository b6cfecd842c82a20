"""Checkpoints and their grounding settings."""
