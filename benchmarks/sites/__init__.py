"""Frozen development and test splits on third-party sites."""
